"""Alembic's entry point. The connection is in a transaction already, so a migration is atomic."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="worldbake_version")
context.run_migrations()
