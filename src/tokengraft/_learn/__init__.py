"""Counts to ordered tokens. Arrays in, arrays out, no files."""
