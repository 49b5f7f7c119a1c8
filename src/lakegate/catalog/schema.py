"""The catalog's tables, in the newest format. A change here needs a step in `migrations`.

No table holds a cell's value. A row that would have to keeps it in a details file, and points there.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    column,
    true,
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


def _table(name: str, *parts: Any) -> Table:
    return Table(f"lakegate_{name}", metadata, *parts)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _sparse_index(name: str, column_name: str, where: Any) -> Index:
    """On PostgreSQL it covers every row: to name that dialect here would slow every command's start."""
    return Index(name, column_name, sqlite_where=where)


def _details() -> tuple[Column[Any], ...]:
    return Column("details_file", Text), Column("details_line", Integer)


# One row. Every write raises `revision`, which is how a writer that lost the lease is stopped.
lake = Table(
    "lakegate", metadata, _required("format", Integer), _required("revision", BigInteger), Column("id", Text)
)

# History.

# A branch overlays `main` as it stood at `base_commit`, and has no commits of its own. It owns each table
# that it has a row of `table_states` for, and has all its spans. For verdicts and checks, its own row wins.
# `settled` is the project's fingerprint while no work is outstanding.
branches = _table(
    "branches",
    _key("name"),
    Column("base_commit", Integer),
    _required("head_commit", Integer),
    _required("settled"),
)

# What a branch's tasks gave, by their fingerprints, so that a later run need not do them again.
task_results = _table("task_results", _key("branch"), _key("task"), *_details())

commits = _table(
    "commits",
    _key("id", Integer),
    _required("branch"),
    _required("time", Moment),
    _required("action"),
    _required("actor"),
    Column("reason", Text),
    _required("tables"),
)

events = _table(
    "events",
    _key("id", Integer),
    _required("branch"),
    _required("time", Moment),
    _required("actor"),
    _required("action"),
    _required("subject", AnyText),
    Column("reason", Text),
    Column("unit_id", Text),
    Column("commit_id", Integer),
    *_details(),
)

decisions = _table(
    "decisions",
    _key("id"),
    _required("branch"),
    _required("kind"),
    _required("dataset"),
    Column("partition", AnyText),
    _required("value"),
    Column("batch_id", Text),
)

# What was received. These hold on every branch.

seen = _table("seen", _key("feed"), _key("path"), _required("stamp"), _required("sha256"))

markers = _table("markers", _key("set_name"), _key("path"), _required("stamp"), _required("taken", Moment))

deliveries = _table(
    "deliveries", _key("id"), _required("sender"), _required("name"), _required("arrived", Moment)
)

# `sha256` and `size` are of the file as it was sent, whatever later becomes of its stored copy.
delivery_files = _table(
    "delivery_files",
    _key("delivery_id"),
    _key("name"),
    _required("location"),
    _required("path"),
    _required("sha256"),
    _required("size", BigInteger),
)

# `sha256` is of the bytes that are read, which differ from those sent if they were encrypted.
batches = _table(
    "batches",
    _key("id"),
    _required("delivery_id"),
    _required("feed"),
    _required("sender"),
    _required("name"),
    _required("file_name"),
    _required("sha256"),
    _required("arrived", Moment),
    Column("corrects", Text),
    Column("sidecar", Text),
    Column("sent", Text),
    Index("lakegate_batches_by_name", "feed", "name"),
    Index("lakegate_batches_by_sha256", "sha256"),
    Index("lakegate_batches_by_sender", "feed", "sender", "arrived"),
    Index("lakegate_batches_by_arrival", "arrived"),
    Index("lakegate_batches_by_feed", "feed", "arrived"),
)

inbox_faults = _table(
    "inbox_faults",
    _key("feed"),
    _key("path"),
    _required("sender"),
    _required("cause"),
    _required("since", Moment),
)

# `key_file` holds the key of the hashes in `erased_values`, and `lengths` lists the values' lengths.
erasures = _table(
    "erasures",
    _key("id"),
    _required("feed"),
    _required("column_name", AnyText),
    _required("key_file"),
    _required("lengths"),
    _required("time", Moment),
    _required("is_applied", Boolean),
)

erased_values = _table("erased_values", _key("erasure_id"), _key("hash"))

# What an erasure has yet to purge.
traces = _table("traces", _key("kind"), _key("name"), _required("time", Moment))

# What was made of it.

# The accepted rows are in `units`. `evidence` lists the files that the details refer to.
gate_results = _table(
    "gate_results",
    _key("batch_id"),
    _key("gate_key"),
    *(_required(count, BigInteger) for count in ("received", "accepted", "quarantined", "repaired")),
    _required("result"),
    _required("findings"),
    _required("evidence"),
    *_details(),
)

# `as_of`, `position`, `set_key` and `lead_id` follow from the feed's definition, so they belong to a branch.
verdicts = _table(
    "verdicts",
    _key("batch_id"),
    _key("branch"),
    _required("feed"),
    _required("sender"),
    _required("as_of", Moment),
    _required("position", Moment),
    _required("state"),
    Column("reason", Text),
    Column("commit_id", Integer),
    _required("closed", Boolean),
    _required("waived"),
    _required("gate_key"),
    _required("judged_inputs"),
    Column("set_key", Text),
    Column("lead_id", Text),
    *_details(),
    _sparse_index("lakegate_verdicts_by_set", "set_key", column("set_key").is_not(None)),
    Index("lakegate_verdicts_in_order", "state", "feed", "sender", "as_of", "position", "branch"),
)

# The latest results for each subject: the id of a batch or model unit, or the name of a refused table.
checks = _table(
    "checks",
    _key("subject"),
    _key("branch"),
    _key("position", Integer),
    _required("status"),
    _required("time", Moment),
    _required("result"),
    Column("evidence", Text),
    *_details(),
)

# Tables.

datasets = _table("datasets", _key("name"), _required("id"), _required("publisher"), _required("labels"))

table_states = _table("table_states", _key("branch"), _key("dataset"), _required("state"))

shapes = _table("shapes", _key("dataset"), _key("commit_id", Integer), _key("branch"), Column("shape", Text))

# Accepted rows are here from the time they are gated; `published_time` is NULL until their batch passes.
units = _table(
    "units",
    _key("id"),
    _required("dataset"),
    Column("partition", AnyText),
    # A partition's value may be longer than PostgreSQL can index.
    _required("partition_hash", BigInteger),
    _required("kind"),
    _required("schema"),
    _required("recipe"),
    Column("layer", Integer),
    _required("is_dirty", Boolean),
    Column("batch_id", Text),
    Column("gate_key", Text),
    Column("publisher", Text),
    Column("labels", Text),
    Column("published_time", Moment),
    Column("recall_time", Moment),
    Index("lakegate_units_by_partition", "dataset", "partition_hash"),
    Index("lakegate_units_by_recipe", "recipe"),
    Index("lakegate_units_by_batch", "batch_id"),
    _sparse_index("lakegate_units_by_dirt", "is_dirty", column("is_dirty") == true()),
)

# A unit is current from `first_commit` until just before `end_commit`. A recall can bring one back.
spans = _table(
    "spans",
    _key("unit_id"),
    _key("branch"),
    _key("first_commit", Integer),
    Column("end_commit", Integer),
    _required("dataset"),
    Index("lakegate_spans_by_table", "dataset", "branch", "end_commit"),
)

sources = _table(
    "sources", _key("unit_id"), _key("source_id"), Index("lakegate_sources_by_source", "source_id")
)

# A table that was read whole is one row here, however many units it had.
source_tables = _table(
    "source_tables",
    _key("unit_id"),
    _key("dataset"),
    _required("commit_id", Integer),
    Index("lakegate_source_tables_by_version", "dataset", "commit_id"),
)

# Files.

# A location is never used twice, so it is the file's id. It is retired when what it holds moves to another.
files = _table(
    "files",
    _key("location"),
    _required("folder"),
    _required("sha256"),
    _required("size", BigInteger),
    _required("rows", BigInteger),
    Column("retired_time", Moment),
    Column("lost_time", Moment),
    Column("deleted_time", Moment),
    Index("lakegate_files_by_folder", "folder"),
    _sparse_index("lakegate_files_by_retirement", "retired_time", column("retired_time").is_not(None)),
)

# The file that holds a unit. The last three columns are unused: `packed_files` says where a packed one lies.
unit_files = _table(
    "unit_files",
    _key("unit_id"),
    _key("position", Integer),
    _required("location"),
    Column("first_row", BigInteger),
    Column("row_count", BigInteger),
    Column("member", Text),
    Index("lakegate_unit_files_by_location", "location"),
)

# Where a file lies since `compact` moved it: some of a pack's rows, or of its bytes. A dropped one is gone
# for every reader, and its row tells that the pack has yet to be written without it.
packed_files = _table(
    "packed_files",
    _key("location"),
    _required("pack"),
    _required("start", BigInteger),
    _required("length", BigInteger),
    _required("is_dropped", Boolean),
    Index("lakegate_packed_files_by_pack", "pack"),
)

replicas = _table("replicas", _key("location"), _key("url"), _required("labels"))

# Each folder of derived files on disk, as it stood when it was last known to lack none.
folders = _table("folders", _key("folder"), _required("stamp"))

# Sinks and writers.

sink_cursors = _table("sink_cursors", _key("sink"), _required("cursor"))

pins = _table("pins", _key("sink"), _key("location"))

# The last commits to a remote catalog, so that a writer can tell whether its own has landed.
receipts = _table("receipts", _key("slot", Integer), _required("receipt"))
