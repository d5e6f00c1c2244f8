"""The caller's side of the queue."""
