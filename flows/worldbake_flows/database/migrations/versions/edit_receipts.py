"""Adds the receipts of edits that were sent with an idempotency key."""

from alembic import op
from sqlalchemy import Column, Float, Text

revision, down_revision = "3", "2"


def upgrade() -> None:
    op.create_table(
        "receipts",
        *(Column(name, Text, primary_key=True) for name in ("world", "key")),
        *(Column(name, Text) for name in ("request", "reply")),
        Column("time", Float),
    )
    op.create_index("receipts_by_time", "receipts", ["time"])
