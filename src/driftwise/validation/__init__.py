"""Folds, and predictions of periods that a model had not seen."""
