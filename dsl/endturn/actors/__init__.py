"""Who works on a task."""
