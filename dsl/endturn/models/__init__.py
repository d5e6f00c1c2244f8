"""Models, and the transports that carry requests to them. This layer knows no `Task`."""
