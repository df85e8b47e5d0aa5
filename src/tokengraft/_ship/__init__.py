"""Writing a whole model in the format of another runtime, and running it there."""
