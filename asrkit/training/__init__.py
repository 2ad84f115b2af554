"""The one neural training loop, with its data and checkpoints."""
