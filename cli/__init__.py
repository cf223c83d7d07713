"""The command line. A command imports what it needs when it runs, so that --help is instant."""

from shelfsight.cli.app import main

__all__ = ["main"]
