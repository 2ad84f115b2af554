"""Lexicons, token lists and n-gram language models."""
