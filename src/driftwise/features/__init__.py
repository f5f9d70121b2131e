"""Column encoders, and transforms of encoded rows."""
