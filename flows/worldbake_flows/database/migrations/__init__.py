"""Alembic migrations from every released schema. `connection.py` runs them when it opens the database."""
