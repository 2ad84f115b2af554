"""Argument parsing. Each command imports its step only when it runs, to start quickly."""
