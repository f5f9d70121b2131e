"""The spellings of numbers and dates."""
