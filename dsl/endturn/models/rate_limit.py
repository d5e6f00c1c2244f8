"""The old engine's name for the slots of a map."""

from asyncio import Semaphore as Throttle

__all__ = ["Throttle"]
