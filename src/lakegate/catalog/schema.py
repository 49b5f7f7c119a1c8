"""The catalog's tables, in the newest format. A change here needs a step in `migrations`."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class Moment(TypeDecorator[datetime]):
    """UTC, whatever the database's or the machine's zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class AnyText(TypeDecorator[str]):
    """A sender's text. PostgreSQL refuses NUL, so it is stored behind an escape: U+FFFF, a non-character."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\uffff0", "\0").replace("\uffff1", "\uffff")


metadata = MetaData()

# One row. Every write raises `revision`, which is how a writer that lost the lease is stopped.
lake = Table(
    "lakegate",
    metadata,
    Column("format", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
)

commits = Table(
    "lakegate_commits",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("time", Moment, nullable=False),
    Column("action", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("reason", Text),
    Column("tables", Text, nullable=False),
)

events = Table(
    "lakegate_events",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("time", Moment, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", AnyText, nullable=False),
    Column("reason", Text),
    Column("unit_id", Text),
    Column("commit_id", Integer),
)

datasets = Table(
    "lakegate_datasets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("publisher", Text, nullable=False),
    Column("labels", Text, nullable=False),
    Column("standing", Text),
)

shapes = Table(
    "lakegate_shapes",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("commit_id", Integer, primary_key=True),
    Column("shape", Text),
)

units = Table(
    "lakegate_units",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset", Text, nullable=False),
    Column("partition", AnyText),
    Column("kind", Text, nullable=False),
    Column("location", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("schema", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("commit_id", Integer),
    Column("is_dirty", Boolean, nullable=False),
    Column("publisher", Text, nullable=False),
    Column("published_time", Moment, nullable=False),
    Column("labels", Text, nullable=False),
    Column("recall_time", Moment),
    Column("is_collected", Boolean, nullable=False),
    Column("measures", Text),
    # Without the partition, whose value may be longer than PostgreSQL can index.
    Index("lakegate_units_by_dataset", "dataset"),
)

# A unit is current from `first_commit` until just before `end_commit`. A recall can bring one back.
spans = Table(
    "lakegate_spans",
    metadata,
    Column("unit_id", Text, primary_key=True),
    Column("first_commit", Integer, primary_key=True),
    Column("end_commit", Integer),
    Column("dataset", Text, nullable=False),
    Index("lakegate_spans_by_dataset", "dataset", "end_commit"),
)

sources = Table(
    "lakegate_sources",
    metadata,
    Column("unit_id", Text, primary_key=True),
    Column("source_id", Text, primary_key=True),
    Index("lakegate_sources_by_source", "source_id"),
)

# A table that was read whole is one row here, however many units it had.
source_tables = Table(
    "lakegate_source_tables",
    metadata,
    Column("unit_id", Text, primary_key=True),
    Column("dataset", Text, primary_key=True),
    Column("commit_id", Integer, nullable=False),
    Index("lakegate_source_tables_by_version", "dataset", "commit_id"),
)

replicas = Table(
    "lakegate_replicas",
    metadata,
    Column("location", Text, primary_key=True),
    Column("url", Text, primary_key=True),
    Column("labels", Text, nullable=False),
)

deliveries = Table(
    "lakegate_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("feed", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("location", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("arrived", Moment, nullable=False),
    Column("place", Moment, nullable=False),
    Column("as_of", Moment, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("commit_id", Integer),
    Column("corrects", Text),
    Column("closed", Boolean, nullable=False),
    Column("waived", Text, nullable=False),
    Column("gate_key", Text, nullable=False),
    Column("gated", Text),
    Column("judged_on", Text, nullable=False),
    Index("lakegate_deliveries_by_name", "feed", "name"),
    Index("lakegate_deliveries_by_state", "state"),
)

findings = Table(
    "lakegate_findings",
    metadata,
    Column("delivery_id", Text, primary_key=True),
    Column("findings", Text, nullable=False),
)

# The latest results for each delivery and model unit.
checks = Table(
    "lakegate_checks",
    metadata,
    Column("unit_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("dataset", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("measured", Double),
    Column("time", Moment, nullable=False),
    Column("result", Text, nullable=False),
    Index("lakegate_checks_by_name", "dataset", "name"),
)

marks = Table(
    "lakegate_marks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("mark", Text, nullable=False),
)

seen = Table(
    "lakegate_seen",
    metadata,
    Column("feed", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("sha256", Text, nullable=False),
)

notes = Table(
    "lakegate_notes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
