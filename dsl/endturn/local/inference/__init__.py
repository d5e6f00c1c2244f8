"""Running the model on tokens."""
