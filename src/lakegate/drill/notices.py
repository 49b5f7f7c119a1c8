"""Which checks noticed a fault: those that react to it more than they do to the unharmed batch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import get_args

from lakegate.drill.results import Notice, Reaction
from lakegate.errors import counted
from lakegate.models.graph import Graph
from lakegate.pipeline.attempt import Attempt
from lakegate.project import feed_table
from lakegate.units import CheckResult, Findings
from lakegate.units.wording import Code, GateCode

RAW = "raw"
GRAVEST_FIRST: tuple[Reaction, ...] = get_args(Reaction)

_DEDUPLICATION = 2
"""After the gate, which is stage 0, and dropping the rows that it quarantined."""
_REPAIRS: dict[Code, str] = {
    GateCode.READ_BY_ALIAS: "schema",
    GateCode.SENT_AS_TEXT: "type",
    GateCode.BLANKED: "type",
}
"""The check that each kind of repair belongs to. Trimmed padding is no sign of a fault."""


def lags(graph: Graph, tables: Sequence[str]) -> dict[str, int]:
    """Return the stage that makes each of a feed's tables: a model runs after the last of its inputs."""
    stages = {tables[0]: _DEDUPLICATION}
    for name in tables[1:]:
        stages[name] = 1 + max(stages[table] for table in graph.nodes[name].inputs if table in stages)
    return stages


def layer_of(table: str) -> str:
    return table.partition(".")[0]


def noticed(
    faulty: Attempt, unharmed: Attempt, ignored: Collection[str], stages: Mapping[str, int]
) -> tuple[Notice, ...]:
    """Return each check once, earliest first. `ignored` names those of the feed's that do not count."""
    feed = faulty.admitted[0].feed
    table, raw = feed_table(feed), f"{RAW}.{feed}"
    baselines = {(result.subject, result.name): result for result in _results(unharmed, stages)}
    pairs = [(result, baselines.get((result.subject, result.name))) for result in _results(faulty, stages)]
    notices = []
    # Past `max_quarantine` every check with a bad record holds; name first the one whose records made it so.
    for result, baseline in sorted(pairs, key=lambda pair: _is_held_only_by_shared_limit(*pair)):
        reaction, is_ignored = _reaction(result), result.table == table and result.name in ignored
        if reaction and not is_ignored and _is_new(result, reaction, baseline):
            is_raw = result.table == table and result.name != "key"
            where, lag = (raw, 0) if is_raw else (result.table, stages[result.table])
            notices.append(Notice(result.name, where, layer_of(where), lag, reaction, result.message))
    findings = [attempt.plan.findings(attempt.admitted[0]) for attempt in (faulty, unharmed)]
    gravest: dict[tuple[str, str], Notice] = {}
    for notice in [
        *_repairs(*findings, table=raw, others=notices),
        *notices,
        *_repeats(*findings, table=table),
    ]:
        same = gravest.get((notice.table, notice.check), notice)
        gravest[notice.table, notice.check] = min(
            same, notice, key=lambda one: GRAVEST_FIRST.index(one.outcome)
        )
    return tuple(sorted(gravest.values(), key=lambda notice: notice.lag))


def _results(attempt: Attempt, tables: Collection[str]) -> list[CheckResult]:
    """Return the results of the feed's checks on the copy, then those of these models."""
    [verdict] = attempt.verdicts.values()
    by_models = [result for audit in attempt.audits.values() for result in audit.results]
    by_models += [failure.result for failure in attempt.failed_models if failure.result not in by_models]
    return [*verdict.results, *(result for result in by_models if result.table in tables)]


def _reaction(result: CheckResult) -> Reaction | None:
    if result.holds:
        return "held"
    if result.status == "failed" and result.on_fail == "quarantine":
        return "quarantined"
    return "warned" if result.warns else None


def _is_held_only_by_shared_limit(result: CheckResult, baseline: CheckResult | None) -> bool:
    """Whether other checks' records took the batch past `max_quarantine`, while this one got no worse."""
    if baseline is None or not result.reason.has(GateCode.TOO_MANY_QUARANTINED):
        return False
    return 0 < result.failing <= baseline.failing


def _is_new(result: CheckResult, reaction: Reaction, baseline: CheckResult | None) -> bool:
    earlier = baseline and _reaction(baseline)
    if not baseline or not earlier:
        return True
    if reaction == earlier:
        return reaction == "quarantined" and result.failing > baseline.failing
    return GRAVEST_FIRST.index(reaction) < GRAVEST_FIRST.index(earlier)


def _repairs(
    faulty: Findings, unharmed: Findings, *, table: str, others: Sequence[Notice]
) -> Iterator[Notice]:
    """Told from the kinds of repair, since the gate's result shows only the gravest of its causes."""
    usual = [repair for repair, _ in unharmed.repairs]
    for repair, _ in faulty.repairs:
        check = _REPAIRS.get(repair.code)
        if (
            check
            and repair not in usual
            and not any((other.table, other.check) == (table, check) for other in others)
        ):
            yield Notice(check, table, RAW, 0, "repaired", str(repair))


def _repeats(faulty: Findings, unharmed: Findings, *, table: str) -> Iterator[Notice]:
    now, before = (
        sum(count for reason, count in side.reasons if reason.code is GateCode.DUPLICATE)
        for side in (faulty, unharmed)
    )
    if now > before:
        message = f"{counted(now - before, 'record')} turned away as identical repeats"
        yield Notice("duplicate", table, layer_of(table), _DEDUPLICATION, "quarantined", message)
