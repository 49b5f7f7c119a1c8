"""One dlt load as deliveries, judged together and taken exactly once."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lakegate.catalog import arrivals
from lakegate.dlt.tables import LoadedTable
from lakegate.errors import UsageError, did_you_mean
from lakegate.lake import actions
from lakegate.pipeline.context import open_context
from lakegate.pipeline.inboxes import Offers
from lakegate.project import PROJECT_FILE, Project
from lakegate.sinks.update import update_sinks
from lakegate.storage import local_file
from lakegate.storage.scratch import scratch_folder

log = logging.getLogger("lakegate")


def land(folder: str, load_id: str, tables: Sequence[LoadedTable]) -> None:
    """Deliveries are named after the load, which is how a retry knows those already taken."""
    if not tables:
        return
    name, offers = f"{load_id}.parquet", Offers()
    with open_context(folder) as context, scratch_folder() as scratch:
        for feed, table in [(_feed_for(context.project, table), table) for table in tables]:
            with context.catalog.read() as state:
                taken = arrivals.last_received(state, feed, [name])
            if taken:
                offers.known.append(taken[name][1])
            else:
                path = Path(scratch, f"{len(offers.by_feed)}.parquet")
                table.write(path)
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
