"""A run: its configuration, its DAG, running it locally, and its history."""
