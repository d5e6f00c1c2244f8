"""The transports that `models.transport.send` nests. Each does one job."""
