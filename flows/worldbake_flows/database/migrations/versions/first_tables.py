"""Jobs, logs, schedules and facts. The first release made the same tables, with no record of a version."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, inspect

revision, down_revision = "1", None


def upgrade() -> None:
    if inspect(op.get_bind()).has_table("jobs"):
        return
    number = BigInteger().with_variant(Integer(), "sqlite")
    op.create_table(
        "jobs",
        Column("number", number, primary_key=True),
        Column("id", Text, unique=True),
        *(Column(name, Text) for name in ("kind", "world", "state", "schedule")),
        Column("idempotency_key", Text, unique=True),
        Column("settled", Integer),
        Column("document", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_settled", "jobs", ["settled"])
    op.create_table(
        "logs",
        Column("number", number, primary_key=True),
        *(Column(name, Text) for name in ("job", "time", "level", "message")),
        sqlite_autoincrement=True,
    )
    op.create_index("logs_by_job", "logs", ["job"])
    op.create_table("schedules", Column("name", Text, primary_key=True), Column("document", Text))
    op.create_table("facts", Column("name", Text, primary_key=True), Column("value", Text))
