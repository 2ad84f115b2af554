"""Searches over the outputs of networks."""
