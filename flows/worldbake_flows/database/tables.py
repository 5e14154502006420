"""The database's tables as they are now. A change to them needs a new file in migrations/versions/."""

from sqlalchemy import BigInteger, Column, Dialect, Float, Index, Integer, MetaData, Table, Text, TypeDecorator

VERSION = "3"  # of the last migration
metadata = MetaData()
Number = BigInteger().with_variant(Integer(), "sqlite")  # SQLite auto-increments only an INTEGER column


class SanitizedText(TypeDecorator[str]):
    """Untrusted text. Replaces NUL, which PostgreSQL rejects, and lone surrogates, which both databases reject."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


jobs = Table(
    "jobs",
    metadata,
    Column("number", Number, primary_key=True),
    Column("id", SanitizedText, unique=True),
    *(Column(name, SanitizedText) for name in ("kind", "world", "state", "schedule")),
    Column("idempotency_key", SanitizedText, unique=True),
    Column("settled", Integer),
    Column("document", Text),
    Index("jobs_by_settled", "settled"),
)
logs = Table(
    "logs",
    metadata,
    Column("number", Number, primary_key=True),
    *(Column(name, SanitizedText) for name in ("job", "time", "level", "message")),
    Index("logs_by_job", "job"),
)
schedules, webhooks = (
    Table(name, metadata, Column("name", SanitizedText, primary_key=True), Column("document", Text))
    for name in ("schedules", "webhooks")
)
facts = Table("facts", metadata, Column("name", SanitizedText, primary_key=True), Column("value", Text))
revisions = Table(
    "revisions",
    metadata,
    Column("world", SanitizedText, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("fingerprint", Text),
)
receipts = Table(
    "receipts",
    metadata,
    *(Column(name, SanitizedText, primary_key=True) for name in ("world", "key")),
    *(Column(name, Text) for name in ("request", "reply")),
    Column("time", Float),
    Index("receipts_by_time", "time"),
)
deliveries = Table(
    "deliveries",
    metadata,
    Column("number", Number, primary_key=True),
    *(Column(name, Text) for name in ("webhook", "id", "body", "error")),
    Column("created", Float),
    Column("due", Float),
    Column("attempts", Integer),
    Index("deliveries_by_webhook", "webhook", "due"),
)
