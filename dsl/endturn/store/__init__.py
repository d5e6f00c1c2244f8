"""The one storage layer: SQLAlchemy Core, on SQLite for a path and PostgreSQL for a URL."""
