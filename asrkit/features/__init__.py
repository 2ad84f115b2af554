"""Acoustic features and the directories that hold them."""
