"""The database's migrations, for Alembic. `database.py` runs them as it opens it."""
