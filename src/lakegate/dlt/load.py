"""One dlt load as deliveries, judged together and taken exactly once."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lakegate.catalog import arrivals
from lakegate.engine import ident, literal
from lakegate.engine.scan import path_literal
from lakegate.engine.tasks import connect
from lakegate.errors import UsageError, did_you_mean
from lakegate.lake import actions
from lakegate.pipeline.context import open_context
from lakegate.pipeline.inboxes import Offers
from lakegate.project import PROJECT_FILE, Feed, Project
from lakegate.sinks.update import update_sinks
from lakegate.storage import local_file

log = logging.getLogger("lakegate")


@dataclass(frozen=True)
class LoadedTable:
    name: str
    files: Sequence[Path]
    columns: Mapping[str, Mapping[str, Any]]
    """dlt's hints for each column."""
    disposition: str


def land(folder: str, load_id: str, tables: Sequence[LoadedTable]) -> None:
    """Deliveries are named after the load, which is how a retry knows those already taken."""
    if not tables:
        return
    name, offers = f"{load_id}.parquet", Offers()
    with open_context(folder) as context, TemporaryDirectory(prefix="lakegate-") as scratch:
        for feed, table in [(_feed_for(context.project, table), table) for table in tables]:
            with context.catalog.read() as state:
                taken = arrivals.last_received(state, feed, [name])
            if taken:
                offers.known.append(taken[name][1])
            else:
                path = Path(scratch, f"{len(offers.by_feed)}.parquet")
                _combine(table, context.project.feeds[feed], path)
                offers.by_feed[feed] = [local_file(path, name)]
        result = actions.receive(context, "ingest", offers, dry_run=False)
        update_sinks(context, result)
    for held in result.held:
        log.warning("%s is held: %s", held.ref, held.reason)


def _feed_for(project: Project, table: LoadedTable) -> str:
    name = next((feed for feed in project.feeds if feed.lower() == table.name.lower()), None)
    if name is None:
        raise UsageError(
            f"dlt's table `{table.name}` has no feed.{did_you_mean(table.name, project.feeds)} "
            f"Declare it under `feeds:` in {PROJECT_FILE} and run the pipeline again; dlt keeps the load."
        )
    if project.feeds[name].has_senders:
        raise UsageError(f"The feed `{name}` has senders, and dlt names none. Give dlt a feed of its own.")
    if table.disposition in ("replace", "merge") and project.feeds[name].mode == "append":
        log.warning("dlt would %s `%s`, but the feed appends. Set its `mode`.", table.disposition, name)
    return name


def _combine(table: LoadedTable, feed: Feed, path: Path) -> None:
    files = ", ".join(map(path_literal, table.files))
    source = f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
    with closing(connect()) as database:
        names = [name for name in database.sql(f"FROM {source}").columns if not name.startswith("_dlt_")]
        columns = ", ".join(f"{sql} AS {ident(name)}" for name, sql in _as_sent(table, feed, names).items())
        database.execute(f"COPY (SELECT {columns} FROM {source}) TO {literal(str(path))} (FORMAT parquet)")


def _as_sent(table: LoadedTable, feed: Feed, names: Sequence[str]) -> dict[str, str]:
    """dlt moves a value of the wrong type to a variant column. Put back, it is judged rather than NULL."""
    spread: dict[str, list[str]] = {}
    for name in names:
        own = re.sub(r"(▶|__)v_[a-z]+$", "", name) if table.columns.get(name, {}).get("variant") else name
        spread.setdefault(own, []).append(ident(name))
    columns = {}
    for name, parts in spread.items():
        kind = table.columns.get(name, {}).get("data_type")
        if kind == "timestamp" and name in feed.columns and feed.columns[name].type == "timestamp":
            # dlt calls every time UTC, though the source gave no zone.
            parts = [f"{part}::TIMESTAMP" if part == ident(name) else part for part in parts]
        if len(parts) > 1:
            columns[name] = f"coalesce({', '.join(f'{part}::VARCHAR' for part in parts)})"
        else:
            columns[name] = f"{parts[0]}::JSON" if kind == "json" else parts[0]
    return columns
