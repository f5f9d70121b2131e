"""Learners for tables that are blind to time: trees, a linear model and small networks."""
