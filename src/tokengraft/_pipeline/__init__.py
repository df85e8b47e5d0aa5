"""The stages, their cached steps, and running them headless or as notebooks that become a book."""
