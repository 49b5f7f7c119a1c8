"""For each miss, a check that is proved to catch it and to pass on every published delivery."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from lakegate import checks
from lakegate.checks import Baseline, judge_drift, measure_key
from lakegate.checks.drafts import Draft, as_yaml
from lakegate.checks.masks import Masks
from lakegate.drill.candidates import Gauge, gauges, limits, present, unrepeated
from lakegate.drill.specimen import Column
from lakegate.engine import Session, ident
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.attempt import Attempt
from lakegate.pipeline.baselines import checked_rows
from lakegate.pipeline.plan import Plan
from lakegate.project import Check, feed_table
from lakegate.project.learn import Fault
from lakegate.units import Audit, Batch, Table

_MOST_LISTED_VALUES = 20


@dataclass(frozen=True)
class Miss:
    fault: Fault
    column: Column | None
    attempt: Attempt


def suggest(
    plan: Plan,
    session: Session,
    history: Sequence[Batch],
    unharmed: Attempt,
    misses: Sequence[Miss],
) -> list[str | None]:
    """`history` holds the published deliveries with rows, ending in the one that was copied."""
    return _Search(plan, session, history, unharmed).run(misses) if misses else []


class _Search:
    """The history is read twice for all misses together: to set limits, and to try the checks."""

    def __init__(self, plan: Plan, session: Session, history: Sequence[Batch], unharmed: Attempt) -> None:
        self._plan = plan
        self._session = session
        self._history = history
        self._feed = plan.project.feeds[history[-1].feed]
        self._table = unharmed.tables[feed_table(history[-1].feed)].whole

    def run(self, misses: Sequence[Miss]) -> list[str | None]:
        watched = [gauges(miss.fault, miss.column) for miss in misses]
        record = self._audit_history([_measuring(gauge) for gauge in chain.from_iterable(watched)])
        catching = [
            self._catching(miss, [*self._rules(miss), *self._limits(miss, its_gauges, record)], record)
            for miss, its_gauges in zip(misses, watched, strict=True)
        ]
        tried = self._audit_history(
            [_check(draft) for draft in chain.from_iterable(catching) if "drift" not in draft]
        )

        def is_sound(draft: Draft) -> bool:
            return _passes(_check(draft), record if "drift" in draft else tried)

        return self._pasteable([next(filter(is_sound, drafts), None) for drafts in catching])

    def _rules(self, miss: Miss) -> Iterator[Draft]:
        column = miss.column
        if miss.fault == "duplicated":
            added = [name for name, _ in miss.attempt.admitted[0].gate_result.added]
            names = self._feed.key or [*self._feed.columns] or added
            yield {"name": "no_repeats", "unique": list(names)}
        if column and column.mask and (column.mask, miss.fault) != ("hash", "schema_changed"):
            return  # The rules below would be drawn from hashes or NULLs, and then run on real values.
        if miss.fault == "missing_partition" and column and column.distinct <= _MOST_LISTED_VALUES:
            rows, name = self._session.scan(checked_rows(self._history[-1:])), ident(column.name)
            values = self._session.rows(f"SELECT DISTINCT {name}::VARCHAR FROM ({rows}) WHERE {name} NOTNULL")
            yield {
                "name": f"every_{column.name}",
                "complete": column.name,
                "values": sorted(v for (v,) in values),
            }
        if miss.fault == "schema_changed" and column:
            yield present(column)
        if miss.fault == "stale" and column and (clock := self._clock()):
            yield unrepeated(column, clock, self._table.name)

    def _clock(self) -> str | None:
        """A column that has one value in each of the last two deliveries, and a later one in the last."""
        names = [
            name
            for name, _ in self._history[-1].gate_result.schema
            if name in dict(self._history[-2].gate_result.schema) and not Masks.of(self._feed).on(name)
        ]
        old, new = (self._session.scan(checked_rows([batch])) for batch in self._history[-2:])
        tests = (
            f"(SELECT count(DISTINCT {c}) = 1 AND min({c}) > (SELECT max({c}) FROM ({old})) FROM ({new}))"
            for c in map(ident, names)
        )
        found = self._session.row(f"SELECT {', '.join(tests)}")
        return next((name for name, is_clock in zip(names, found, strict=True) if is_clock), None)

    def _limits(self, miss: Miss, watched: Sequence[Gauge], record: Sequence[Audit]) -> Iterator[Draft]:
        faulty = self._audit_miss(miss, list(map(_measuring, watched)))
        for gauge in watched:
            history = [value for audit in record if (value := _reading(gauge, audit)) is not None]
            if history and (value := _reading(gauge, faulty)) is not None:
                yield from limits(gauge, history, value)

    def _catching(self, miss: Miss, drafts: Sequence[Draft], record: Sequence[Audit]) -> list[Draft]:
        audit = self._audit_miss(miss, list(map(_check, drafts)))
        before = record[-2] if record[1:] else None
        # A check of an undeclared column that has gone cannot run, and that holds the delivery too.
        holding = ("failed", "errored") if miss.fault == "schema_changed" else ("failed",)
        return [draft for draft in drafts if _status(_check(draft), audit, before) in holding]

    def _audit_miss(self, miss: Miss, candidates: Sequence[Check]) -> Audit:
        table = miss.attempt.tables[self._table.name].whole
        return self._plan.engine.run(_task(miss.attempt.admitted[0], candidates, table))

    def _audit_history(self, candidates: Sequence[Check]) -> list[Audit]:
        tasks = [_task(batch, candidates, self._table) for batch in self._history if candidates]
        return list(
            self._plan.tasks.reported(
                "trying checks on the history", self._plan.engine.map(tasks), len(tasks)
            )
        )

    def _pasteable(self, drafts: Sequence[Draft | None]) -> list[str | None]:
        """As YAML, under names that clash neither with the feed's checks nor with each other."""
        taken = {check.name for check in self._feed.named_checks}
        texts: dict[str, str] = {}
        for draft in drafts:
            if draft and repr(draft) not in texts:
                names = (
                    f"{draft['name']}_{n}" if n > 1 else str(draft["name"]) for n in range(1, len(taken) + 2)
                )
                name = next(name for name in names if name not in taken)
                taken.add(name)
                texts[repr(draft)] = as_yaml(draft | {"name": name})
        return [texts.get(repr(draft)) for draft in drafts]


def _check(draft: Draft) -> Check:
    """Named after all that it says, so that drafts can be tried side by side."""
    return Check.model_validate(draft | {"name": repr(draft)})


def _measuring(gauge: Gauge) -> Check:
    return _check({"drift": gauge.sql, "within": "0%"})


def _reading(gauge: Gauge, audit: Audit) -> float | None:
    return next(iter(audit.measures.get(measure_key(_measuring(gauge)), {}).values()), None)


def _task(batch: Batch, candidates: Sequence[Check], table: Table) -> AuditTask:
    distinct = tuple({check.name: check for check in candidates}.values())
    return AuditTask(
        checked_rows([batch]),
        distinct,
        True,
        (table,) if any(map(checks.reads, distinct)) else (),
    )


def _status(check: Check, audit: Audit, before: Audit | None) -> str:
    if not check.drift:
        return next(result.status for result in audit.results if result.name == check.name)
    if measure_key(check) not in audit.measures:
        return "errored"
    return judge_drift(check, audit.measures, [Baseline("", before.measures)] if before else []).status


def _passes(check: Check, history: Sequence[Audit]) -> bool:
    pairs = zip(history, [None, *history], strict=False)
    return all(_status(check, audit, before) in ("passed", "skipped") for audit, before in pairs)
