"""Applying `renamed_from`, before a run takes anything in under the new name."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from lakegate.catalog import Catalog, LakeState, copy_rows, records, track_record
from lakegate.catalog.catalog import catalog_at
from lakegate.catalog.commit import apply
from lakegate.catalog.details import DetailsWriter
from lakegate.catalog.renames import Renamer
from lakegate.errors import UsageError
from lakegate.pipeline.context import Context
from lakegate.pipeline.senders import sender_in_file_name
from lakegate.pipeline.workspace import Workspace
from lakegate.project import Feed, Project, feed_table
from lakegate.project.renames import former_tables
from lakegate.storage import Storage
from lakegate.units import MAIN, STANDING, Batch, Changes, Event, Reason
from lakegate.units.wording import RunCode


@dataclass(frozen=True)
class Rename:
    kind: Literal["feed", "sender", "model"]
    old: str
    new: str
    """Both are REFs: `feed`, `feed/sender` or `layer.model`."""


@contextmanager
def renamed(context: Context, workspace: Workspace) -> Iterator[tuple[Workspace, list[Rename]]]:
    """Apply the renames that are due. A dry run does so in a copy of the catalog."""
    with context.catalog.read() as state:
        renames = list(_due(context.project, state)) if _has_any(context.project) else []
    if context.branch != MAIN:  # There, a renamed model is simply built.
        for rename in (rename for rename in renames if rename.kind != "model"):
            raise UsageError(
                f"A branch shares main's deliveries, so it cannot rename {rename.old}. "
                "Try the rename with `lakegate run --dry-run` on main."
            )
        renames = []
    with ExitStack() as stack:
        if renames:
            catalog, writer = workspace.catalog, workspace.writer
            if not writer:
                catalog = stack.enter_context(_copied(catalog, workspace.tasks.engine.storage))
                writer = stack.enter_context(catalog.write(claims_storage=False))
            writer.transact(lambda connection: _apply(context.project, connection, catalog.storage, renames))
            with catalog.read() as state:
                workspace = replace(workspace, catalog=catalog, definitions=context.definitions(state))
        yield workspace, renames


def _has_any(project: Project) -> bool:
    senders = (sender for feed in project.feeds.values() for sender in feed.senders.values())
    return bool(former_tables(project)) or any(sender.renamed_from for sender in senders)


def _due(project: Project, state: LakeState) -> Iterator[Rename]:
    known = records.datasets(state)
    for name, feed in project.feeds.items():
        if feed.renamed_from and f"raw.{feed.renamed_from}" in known:
            yield Rename("feed", feed.renamed_from, name)
        stored = {*track_record.senders(state, name), *track_record.senders(state, feed.renamed_from or name)}
        for sender, settings in feed.senders.items():
            if settings.renamed_from and settings.renamed_from in stored:
                yield Rename("sender", f"{name}/{settings.renamed_from}", f"{name}/{sender}")
    for name, model in project.models.items():
        if (old := model.former_name) and old in known:
            if f"raw.{old.removeprefix('refined.')}" in known:
                raise model.header.error(("renamed_from",), f"{old} was a feed's table, and this is a model")
            yield Rename("model", old, name)


@contextmanager
def _copied(catalog: Catalog, storage: Storage) -> Iterator[Catalog]:
    with tempfile.TemporaryDirectory(prefix="lakegate-") as folder:
        url = f"sqlite:///{Path(folder, 'catalog.db')}"
        with closing(catalog_at(url, storage)) as copy:
            with catalog.read() as state, copy.write(claims_storage=False) as writer:
                writer.transact(lambda connection: copy_rows.copy(state.connection, connection))
            yield copy


def _apply(project: Project, connection: Connection, storage: Storage, renames: list[Rename]) -> None:
    for rename in renames:
        state, details = LakeState(connection, storage, is_strict=True), DetailsWriter(storage)
        renamer = Renamer(state, details)
        if rename.kind == "model":
            renamer.rename_table(rename.old, rename.new)
        elif rename.kind == "feed":
            old, new = (state.batches(feed, STANDING) for feed in (rename.old, rename.new))
            renamer.set_aside(_repeats(rename, {batch.name: batch for batch in old}, new))
            renamer.rename_feed(rename.old, rename.new)
        else:
            _rename_sender(project, state, renamer, rename)
        event = Event("renamed", rename.new, Reason.of(RunCode.FORMER_NAME, name=rename.old))
        apply(connection, storage, Changes("run", settled="", events=[event], new_files=details.close()))


def _rename_sender(project: Project, state: LakeState, renamer: Renamer, rename: Rename) -> None:
    (name, old), new = rename.old.split("/", 1), rename.new.partition("/")[2]
    feed, batches = project.feeds[name], state.batches(name)
    theirs = [batch for batch in batches if batch.sender == old]
    names = {batch.id: _name_under(feed, batch.name, old, new) for batch in theirs}
    standing = {names[batch.id]: batch for batch in theirs if batch.state in STANDING}
    newer = [batch for batch in batches if batch.sender == new and batch.state in STANDING]
    renamer.set_aside(_repeats(rename, standing, newer))
    is_in_rows = any("_sender" in sql.lower() for sql in (*feed.derive.values(), feed.as_of or ""))
    renamer.rename_sender(feed_table(name), new, names, is_in_rows)


def _name_under(feed: Feed, name: str, old: str, new: str) -> str:
    """Return a batch's name as the same file would have it from the renamed sender."""
    spellings = (
        name[: found.start()] + new + name[found.end() :] for found in re.finditer(re.escape(old), name)
    )
    by_glob = next((spelling for spelling in spellings if sender_in_file_name(feed, spelling) == new), None)
    return by_glob or f"{new}/{name.removeprefix(f'{old}/')}"


def _repeats(rename: Rename, earlier: dict[str, Batch], later: list[Batch]) -> dict[str, Reason]:
    """Return the batches that a run without `renamed_from` took in a second time, each with its reason."""
    repeats = {}
    for batch in later:
        if not (twin := earlier.get(batch.name)):
            continue
        is_repeat = twin.raw.sha256 == batch.raw.sha256
        if is_repeat and batch.state not in ("recalled", "rejected"):
            repeats[batch.id] = Reason(RunCode.SAME_AS_BEFORE)
        elif twin.state == "published" and (is_repeat or batch.state == "published"):
            raise UsageError(
                f"{rename.old} and {rename.new} cannot be joined: {twin.ref} is published, and {batch.ref} "
                f"is {batch.state}. Go back to the old name, recall {twin.ref}, and rename it again."
            )
    return repeats
