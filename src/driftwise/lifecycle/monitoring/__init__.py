"""New rows against what the model forecast for their time."""
