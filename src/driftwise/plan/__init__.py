"""Judges a table once: `infer.py` makes the `TablePlan` that every command reads rows through."""
