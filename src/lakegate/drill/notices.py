"""Which checks noticed a fault: those that react to it more than they do to the unharmed delivery."""

from collections.abc import Collection, Iterator, Sequence
from typing import get_args

from lakegate.drill.rehearsal import Passage
from lakegate.drill.results import Notice, Reaction
from lakegate.errors import counted
from lakegate.gate.typed_rows import FROM_TEXT
from lakegate.models.graph import Graph
from lakegate.project import feed_table
from lakegate.units import CheckResult

RAW = "raw"
GRAVEST_FIRST: tuple[Reaction, ...] = get_args(Reaction)

_DEDUPLICATION = 2
"""After the gate, which is stage 0, and dropping the rows that it turned away."""
_REPAIRS = {"by alias": "schema", FROM_TEXT: "type", "blanked": "type"}
"""Words that mark a repair, and the check that it belongs to. Trimmed padding is no sign of a fault."""


def lags(graph: Graph, tables: Sequence[str]) -> dict[str, int]:
    """The stage that makes each of a feed's tables: a model runs after the last of its inputs."""
    found = {tables[0]: _DEDUPLICATION}
    for name in tables[1:]:
        found[name] = 1 + max(found[each] for each in graph.nodes[name].inputs if each in found)
    return found


def layer_of(table: str) -> str:
    return table.partition(".")[0]


def noticed(
    faulty: Passage, unharmed: Passage, waived: Collection[str], stages: dict[str, int]
) -> tuple[Notice, ...]:
    """Each check once, earliest first. `waived` names the feed's checks that were waived for the original."""
    feed = faulty.delivery.feed
    table, raw = feed_table(feed), f"{RAW}.{feed}"
    before = {(each.subject, each.name): each for each in unharmed.results}
    found = []
    # Past `max_quarantine` every check with a bad record holds; name first the one whose records made it so.
    for result in sorted(
        faulty.results, key=lambda each: _is_bystander(each, before.get((each.subject, each.name)))
    ):
        reaction = _reaction(result)
        if not reaction or (result.table == table and result.name in waived):
            continue
        if _is_new(result, reaction, before.get((result.subject, result.name))):
            is_raw = result.table == table and result.name != "key"
            where, lag = (raw, 0) if is_raw else (result.table, stages[result.table])
            found.append(Notice(result.name, where, layer_of(where), lag, reaction, result.message))
    found = [*_repairs(faulty, unharmed, raw, found), *found, *_repeats(faulty, unharmed, table)]
    gravest: dict[tuple[str, str], Notice] = {}
    for each in found:
        same = gravest.setdefault((each.table, each.check), each)
        gravest[each.table, each.check] = min(same, each, key=lambda n: GRAVEST_FIRST.index(n.outcome))
    return tuple(sorted(gravest.values(), key=lambda each: each.lag))


def _reaction(result: CheckResult) -> Reaction | None:
    if result.holds:
        return "held"
    if result.status == "failed" and result.on_fail == "quarantine":
        return "quarantined"
    return "warned" if result.warns else None


def _is_bystander(result: CheckResult, before: CheckResult | None) -> bool:
    is_excess = "`max_quarantine`" in result.message
    return is_excess and before is not None and 0 < result.failing <= before.failing


def _is_new(result: CheckResult, reaction: Reaction, before: CheckResult | None) -> bool:
    earlier = before and _reaction(before)
    if not before or not earlier:
        return True
    if reaction == earlier:
        return reaction == "quarantined" and result.failing > before.failing
    return GRAVEST_FIRST.index(reaction) < GRAVEST_FIRST.index(earlier)


def _repairs(faulty: Passage, unharmed: Passage, table: str, others: Sequence[Notice]) -> Iterator[Notice]:
    """Told from the kinds of repair, since the gate's result shows only the gravest of its causes."""
    for words in (str(reason) for reason, _ in faulty.findings.repairs):
        check = next((name for mark, name in _REPAIRS.items() if mark in words), None)
        is_told = any((each.table, each.check) == (table, check) for each in others)
        if check and not is_told and words not in [str(reason) for reason, _ in unharmed.findings.repairs]:
            yield Notice(check, table, RAW, 0, "repaired", words)


def _repeats(faulty: Passage, unharmed: Passage, table: str) -> Iterator[Notice]:
    more = sum(
        sign * n
        for sign, side in ((1, faulty), (-1, unharmed))
        for r, n in side.findings.reasons
        if str(r) == "duplicate"
    )
    if more > 0:
        message = f"{counted(more, 'record')} turned away as identical repeats"
        yield Notice("duplicate", table, layer_of(table), _DEDUPLICATION, "quarantined", message)
