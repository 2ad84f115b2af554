"""Kaldi data directories, audio, archives and downloads."""
