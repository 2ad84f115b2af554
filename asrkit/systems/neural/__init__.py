"""What the families with a network share."""
