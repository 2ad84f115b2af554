"""One package a model family, behind the interface in `base`."""
