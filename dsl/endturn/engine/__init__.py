"""Running tasks. Importing this layer loads pydantic-ai, so it waits for the first run."""

import logging

logger = logging.getLogger("endturn")
logger.addHandler(logging.NullHandler())
