"""Sizes past which input is refused or waits. Each is far above what any model can use."""

MAX_CHARACTERS = 20_000_000
"""Of one task's arguments together, and of one reply."""

MAX_VALUES = 1_000_000
"""Items, entries and fields in one task's arguments."""

MAX_NESTING = 100
"""Containers within containers, in an argument."""

BATCH_API_ROWS = 20_000
"""Rows of one run that are at a provider's batch service at once."""

MAX_PLANNED_TASKS = 20
"""Tasks in one plan."""
