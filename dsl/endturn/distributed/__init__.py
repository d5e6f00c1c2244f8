"""Running task functions on worker processes, through a DBOS queue on PostgreSQL."""

from endturn.distributed.api import forget_run, workers

__all__ = ["forget_run", "workers"]
