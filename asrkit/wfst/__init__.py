"""Decoding graphs and the beam search over them."""
