"""Error rates and the reports around them."""
