"""Distilling a sentence encoder into a static embedding model: one row for each token, and a text's mean row."""
