"""A run folder: where its files go, and reading them."""
