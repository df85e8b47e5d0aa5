"""One file for each command. Its function is the public one of the same name."""
