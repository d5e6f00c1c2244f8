"""The plugin's error codes."""

from mypy.errorcodes import ErrorCode

RETURN = ErrorCode("task-return", "Check that a task declares a real result type", "endturn")
SCHEMA = ErrorCode("task-schema", "Check that a task's result type has a JSON schema", "endturn")
PROMPT = ErrorCode("task-prompt", "Check the placeholders in a task's instructions", "endturn")
LABELS = ErrorCode("task-labels", "Check that labels are present, distinct and well nested", "endturn")
VALIDATOR = ErrorCode("task-validator", "Check a result_validator against the result type", "endturn")
