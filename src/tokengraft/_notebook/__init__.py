"""What tokengraft does differently inside a notebook."""
