"""Calls and outcomes as JSON, for the queue."""
