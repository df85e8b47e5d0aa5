"""Train a core vocabulary, graft languages onto it without moving an id, measure it and export it."""
