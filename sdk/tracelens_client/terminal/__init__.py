"""The commands that read failures and traces in a terminal."""
