"""One task's exchange with a model."""
