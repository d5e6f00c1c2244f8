"""Result types: labels, schemas, validation and repair. This layer knows only pydantic."""
