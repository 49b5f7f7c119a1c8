"""Finding what a REF names."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from lakegate.catalog import LakeState, lineage, records, track_record
from lakegate.errors import UsageError, did_you_mean
from lakegate.project import Project, feed_table
from lakegate.units import Batch, State, Unit
from lakegate.units.refs import ref_parts, table_ref

log = logging.getLogger("lakegate")

_SHORTEST_PREFIX = 4
_FORMS = (
    "A REF is feed/name, feed/sender/name, layer.table, layer.table@partition, or the start of a unit's id."
)


@dataclass(frozen=True)
class Slice:
    """A dataset, or one partition of it."""

    dataset: str
    partition: str | None = None

    @property
    def partitions(self) -> list[str] | None:
        return None if self.partition is None else [self.partition]

    def covers(self, partition: str | None) -> bool:
        return self.partition in (None, partition)

    def __str__(self) -> str:
        return table_ref(self.dataset, self.partition)


Target = Batch | Unit | Slice


def resolve(project: Project, state: LakeState, ref: object, *states: str) -> Target:
    """Of several batches with one name, this returns the latest in one of `states`, or else the latest."""
    text = str(ref)
    name, separator, rest = ref_parts(text)
    datasets = records.datasets(state)
    if separator == "/" and (name in project.feeds or f"raw.{name}" in datasets):
        return _batch(state, name, rest, states)
    known = {*datasets, *map(feed_table, project.feeds)}
    dataset = feed_table(name) if name in project.feeds else name
    if dataset in known or dataset in project.models:
        return Slice(dataset, rest if separator else None)
    if len(text) >= _SHORTEST_PREFIX and re.fullmatch(r"[0-9a-fA-F-]+", text):
        return _by_id(state, text.lower())
    choices = {*known, *project.models, *project.feeds}
    refs = {f"{feed}/{file}": file for feed in project.feeds for file in records.batch_names(state, feed)}
    if separator == "/" and (in_path := [ref for ref, file in refs.items() if text.endswith(f"/{file}")]):
        hint = f" Did you mean `{max(in_path, key=lambda ref: (ref in text, len(refs[ref])))}`?"
    else:  # Perhaps a file's name, without its feed.
        hint = did_you_mean(name, choices if separator else {*choices, *refs}, 3)
    raise UsageError(f"Nothing is called `{name}`.{hint} {_FORMS}")


def current_units(state: LakeState, target: Target) -> list[Unit]:
    """The units that a REF stands for. There is at least one."""
    if isinstance(target, Batch):
        return state.units_by_id([target.id])
    if isinstance(target, Unit):
        return [target]
    if not (units := state.units(target.dataset, target.partitions)):
        hint = did_you_mean(
            target.partition or "", {name or "" for name in state.partition_sizes(target.dataset)}, 3
        )
        raise UsageError(f"{target} has no published unit.{hint}")
    return units


def one_unit(state: LakeState, target: Target) -> Unit:
    first, *others = current_units(state, target)
    if others:
        listed = ", ".join(f"{unit.id[:8]} ({unit.ref})" for unit in [first, *others[:7]])
        raise UsageError(
            f"{target} has {len(others) + 1} units; name one: {listed}{', ...' if len(others) > 7 else ''}"
        )
    return first


def batches_behind(state: LakeState, units: Collection[Unit]) -> list[Batch]:
    """Return, in order of arrival, the batches that gave a feed's units; for an amendment, its own."""
    folded = lineage.upstream(state, [unit.id for unit in units if not unit.batch])
    return state.batches_by_id(
        {*(unit.batch for unit in units if unit.batch), *(source for _, source in folded)}
    )


def warn_of_unknown_filters(
    project: Project, state: LakeState, feed: str | None, verdict: str | None
) -> None:
    """Warn if no delivery could have this feed or this state."""
    if feed and feed not in project.feeds and f"raw.{feed}" not in records.datasets(state):
        log.warning("There is no feed `%s`.%s", feed, did_you_mean(feed, project.feeds))
    if verdict and verdict not in get_args(State):
        log.warning("There is no state `%s`. The states: %s.", verdict, ", ".join(get_args(State)))


def _batch(state: LakeState, feed: str, name: str, states: tuple[str, ...]) -> Batch:
    batches = state.batches(feed, names=[name])
    sender, _, file_name = name.partition("/")
    if not batches and file_name:  # The sender may be spelled out even where the file's name has it.
        batches = [batch for batch in state.batches(feed, names=[file_name]) if batch.sender == sender]
    if not batches:
        choices = [f"{feed}/{known}" for known in records.batch_names(state, feed)]
        choices += [f"{feed}/{known}" for known in track_record.senders(state, feed) if known]
        hint = did_you_mean(f"{feed}/{name}", choices, 3) or " `lakegate log` lists what was received."
        raise UsageError(f"The feed {feed} has no delivery `{name}`.{hint}")
    standing = [batch for batch in batches if batch.state != "replaced"]  # The latest may be a mere repeat.
    return ([batch for batch in batches if batch.state in states] or standing or batches)[-1]


def _by_id(state: LakeState, prefix: str) -> Batch | Unit:
    units = state.units_by_id(records.ids_starting(state, prefix, 8))
    if not units:
        raise UsageError(f"No unit's id starts with `{prefix}`. {_FORMS}")
    if len(units) > 1:
        listed = ", ".join(f"{unit.id} ({unit.ref})" for unit in units)
        raise UsageError(f"`{prefix}` starts several ids; give more of one: {listed}")
    return next(iter(state.batches_by_id([units[0].id])), units[0])
