"""All that differs between classes and numbers."""
