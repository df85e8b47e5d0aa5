"""Text profiles, and documents to word counts."""
