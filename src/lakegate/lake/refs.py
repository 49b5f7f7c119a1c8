"""Finding what a REF names."""

import re
from dataclasses import dataclass

from lakegate.catalog import Snapshot, records
from lakegate.errors import UsageError, did_you_mean
from lakegate.project import Project, feed_table
from lakegate.units import Delivery, Unit

_SHORTEST_PREFIX = 4
_FORMS = "A REF is feed/name, layer.table, layer.table@partition, or the start of a unit's id."


@dataclass(frozen=True)
class Slice:
    """A dataset, or one partition of it."""

    dataset: str
    partition: str | None = None

    def __str__(self) -> str:
        return self.dataset if self.partition is None else f"{self.dataset}@{self.partition}"


Target = Delivery | Unit | Slice


def resolve(project: Project, snapshot: Snapshot, ref: object, *states: str) -> Target:
    """Of several deliveries with one name, this gives the latest in one of `states`, or else the latest."""
    text = str(ref)
    name, separator, rest = re.match(r"([^/@]*)([/@]?)(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
    datasets = records.datasets(snapshot)
    if separator == "/" and (name in project.feeds or f"raw.{name}" in datasets):
        return _delivery(snapshot, name, rest, states)
    known = {*datasets, *map(feed_table, project.feeds)}
    dataset = feed_table(name) if name in project.feeds else name
    if dataset in known or dataset in project.models:
        return Slice(dataset, rest if separator else None)
    if len(text) >= _SHORTEST_PREFIX and re.fullmatch(r"[0-9a-fA-F-]+", text):
        return _by_id(snapshot, text.lower())
    choices = {*known, *project.models, *project.feeds}
    if not separator:  # Perhaps a file's name, without its feed.
        choices |= {
            f"{feed}/{file}" for feed in project.feeds for file in records.delivery_names(snapshot, feed)
        }
    raise UsageError(f"Nothing is called `{name}`.{did_you_mean(name, choices, 3)} {_FORMS}")


def current_units(snapshot: Snapshot, target: Target) -> list[Unit]:
    """The units that a REF stands for. There is at least one."""
    if isinstance(target, Delivery):
        return snapshot.units([target.id])
    if isinstance(target, Unit):
        return [target]
    units = snapshot.current_units(target.dataset)
    found = [unit for unit in units if target.partition in (None, unit.partition)]
    if not found:
        hint = did_you_mean(target.partition or "", {unit.partition or "" for unit in units}, 3)
        raise UsageError(f"{target} has no published unit.{hint}")
    return found


def one_unit(snapshot: Snapshot, target: Target) -> Unit:
    first, *others = current_units(snapshot, target)
    if others:
        listed = ", ".join(
            f"{unit.id[:8]} ({Slice(unit.dataset, unit.partition)})" for unit in [first, *others[:7]]
        )
        raise UsageError(
            f"{target} has {len(others) + 1} units; name one: {listed}{', ...' if len(others) > 7 else ''}"
        )
    return first


def _delivery(snapshot: Snapshot, feed: str, name: str, states: tuple[str, ...]) -> Delivery:
    found = snapshot.deliveries(feed, name) if name else []
    if not found:
        choices = [f"{feed}/{each}" for each in records.delivery_names(snapshot, feed)]
        hint = did_you_mean(f"{feed}/{name}", choices, 3) or " `lakegate log` lists what was received."
        raise UsageError(f"The feed {feed} has no delivery `{name}`.{hint}")
    return ([each for each in found if each.state in states] or found)[-1]


def _by_id(snapshot: Snapshot, prefix: str) -> Delivery | Unit:
    units = snapshot.units(records.ids_starting(snapshot, prefix, 8))
    if not units:
        raise UsageError(f"No unit's id starts with `{prefix}`. {_FORMS}")
    if len(units) > 1:
        listed = ", ".join(f"{unit.id} ({Slice(unit.dataset, unit.partition)})" for unit in units)
        raise UsageError(f"`{prefix}` starts several ids; give more of one: {listed}")
    return snapshot.deliveries(ids=[units[0].id])[0] if units[0].kind == "bytes" else units[0]
