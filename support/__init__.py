"""What any program needs: errors, the terminal, logs, child processes, digests and fonts."""
