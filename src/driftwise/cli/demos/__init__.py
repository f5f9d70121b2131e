"""The two parts of `driftwise demo`."""
