"""Adds webhooks, stores facts as JSON, and moves revision fingerprints from one file per world into a table."""

import json

from alembic import context, op
from sqlalchemy import BigInteger, Column, Float, Integer, Text, column, table

revision, down_revision = "2", "1"
SLOT = 8  # bytes per revision in those files: a fingerprint, or zeros


def upgrade() -> None:
    facts, connection = table("facts", column("name"), column("value")), op.get_bind()
    for name, value in connection.execute(facts.select()).all():
        connection.execute(facts.update().where(facts.c.name == name).values(value=json.dumps(value)))
    revisions = op.create_table(
        "revisions",
        Column("world", Text, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("fingerprint", Text),
    )
    for path in context.config.attributes["state"].glob("revisions/*"):
        content = path.read_bytes()
        slots = enumerate(content[start : start + SLOT] for start in range(0, len(content), SLOT))
        rows = [
            {"world": path.name, "number": number, "fingerprint": slot.hex()} for number, slot in slots if any(slot)
        ]
        op.bulk_insert(revisions, rows)
    op.create_table("webhooks", Column("name", Text, primary_key=True), Column("document", Text))
    op.create_table(
        "deliveries",
        Column("number", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True),
        *(Column(name, Text) for name in ("webhook", "id", "body", "error")),
        Column("created", Float),
        Column("due", Float),
        Column("attempts", Integer),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_webhook", "deliveries", ["webhook", "due"])
