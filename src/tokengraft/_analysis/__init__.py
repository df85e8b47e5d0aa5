"""Measuring any tokenizer: text in, rows of figures out. Nothing here draws, and nothing imports pandas."""
