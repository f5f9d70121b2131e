"""Learning from newly labelled rows, without the old ones."""
