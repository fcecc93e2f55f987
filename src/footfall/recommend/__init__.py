"""Which page to offer next."""
