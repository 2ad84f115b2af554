"""Errors, config, stamps and jobs: what every other layer stands on."""
