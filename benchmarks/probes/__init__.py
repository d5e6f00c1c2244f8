"""What runs in a library's own process. A probe sets up, warms up, and returns the `Job` to time."""
