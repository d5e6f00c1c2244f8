"""Users' values: capturing them, and rendering them for a prompt."""
