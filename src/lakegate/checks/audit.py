"""Running a batch's declared checks, in one scan for each distinct `per`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lakegate.checks.drift import measure_key
from lakegate.checks.masks import NO_MASKS, Masks
from lakegate.checks.probes import BATCH, Probe, finite, probe_for
from lakegate.checks.rules import on_fail, statement
from lakegate.engine import QueryError, Session, ident, idents, syntax
from lakegate.project import INTERNAL_PREFIX, Check
from lakegate.units import Audit, CheckResult, Measures, Quoted, Reason
from lakegate.units.wording import CheckCode

__all__ = ["BATCH", "BATCH_INDEX", "audit", "audit_passing", "failing_rows", "scan_sql", "with_rows"]

BATCH_INDEX = "_lg_batch_index"
"""In the rows of several batches: the column that tells them apart."""

_SHOWN = f"columns(lambda c: NOT starts_with(c, '{INTERNAL_PREFIX}'))"
_THIS = f"SELECT columns(lambda c: c <> '_line' AND NOT starts_with(c, '{INTERNAL_PREFIX}')) FROM {BATCH}"


def audit(
    session: Session,
    checks: Sequence[Check],
    *,
    is_feed: bool,
    unique_on: Sequence[str] = (),
    masks: Masks = NO_MASKS,
) -> Audit:
    """Check the session's `BATCH`. Drift is only measured here; `judge_drift` gives its result.

    `unique_on` names columns already proved unique, which spares a `unique` check its work. `masks` has the
    columns whose values in `BATCH` are real, and may be in no result or measure.
    """
    results: dict[str, CheckResult] = {}
    measures: Measures = {}
    scans: dict[tuple[tuple[str, ...], bool], list[Check]] = {}
    for check in checks:
        if unique_on and set(unique_on) <= set(check.unique):
            results[check.name] = _result(session, check, [0], is_feed, masks)
        else:
            # A baseline may be measured on stored rows, so drift must see what they hold.
            scans.setdefault((check.per, bool(masks and check.drift)), []).append(check)
    if any(map(_mentions_this, checks)):
        expose_this(session)
    for (_, is_masked), together in scans.items():
        rows = f"({masks.applied(session, f'FROM {BATCH}')})" if is_masked else BATCH
        for check, values in zip(together, _scan(session, together, rows, masks), strict=True):
            if isinstance(values, QueryError):
                results[check.name] = _errored(check, values, masks)
            elif check.drift:
                measures[measure_key(check)] = _measured(values)
            else:
                results[check.name] = _result(session, check, values, is_feed, masks)
    return Audit(tuple(results[check.name] for check in checks if check.name in results), measures)


def audit_passing(session: Session, checks: Sequence[Check], rows: str, *, is_feed: bool) -> dict[int, Audit]:
    """Return, by `BATCH_INDEX`, what `audit` gives for each batch among `rows` that fails no check."""
    scanned: dict[int, dict[str, Sequence[Any]]] = {}
    for per in dict.fromkeys(check.per for check in checks):
        together = [check for check in checks if check.per == per]
        sql, widths = scan_sql(together, f"({rows})", by=(BATCH_INDEX,))
        try:
            for index, *values in session.rows(sql):
                for check, own in zip(together, _split(values, widths), strict=True):
                    scanned.setdefault(index, {})[check.name] = own
        except QueryError:  # Only the batches at fault may have a check marked errored.
            return {}
    rules, drifts = ([check for check in checks if bool(check.drift) == kind] for kind in (False, True))
    return {
        index: Audit(
            tuple(_result(session, check, found[check.name], is_feed, NO_MASKS) for check in rules),
            {measure_key(check): _measured(found[check.name]) for check in drifts},
        )
        for index, found in scanned.items()
        if not any(probe_for(check).read(found[check.name]).is_failed for check in rules)
    }


def _measured(values: Sequence[Any]) -> dict[str, float | None]:
    return {name: finite(value) for name, value in zip(values[0] or (), values[1] or (), strict=True)}


def _mentions_this(check: Check) -> bool:
    tokens = syntax.tokens(check.query or check.expect or "")
    return any(token.text.strip('"').lower() == "this" for token in tokens)


def expose_this(session: Session) -> None:
    """Create the view `this`: the batch without Lakegate's internal columns."""
    session.rows(f"CREATE OR REPLACE VIEW this AS {_THIS}")


def failing_rows(check: Check) -> str:
    """Return a SELECT of the whole rows of `BATCH` that fail an `expect`, or whose group does."""
    return probe_for(check).failing_rows()


def scan_sql(
    checks: Sequence[Check], batch: str = BATCH, masks: Masks = NO_MASKS, by: Sequence[str] = ()
) -> tuple[str, list[int]]:
    """Return one query for checks that share a `per`, and how many of its values belong to each.

    It gives one row; or one for each value of the columns `by`, which then come first.
    """
    per = checks[0].per
    in_row, in_group, over_groups, widths = ["*"], [*map(ident, (*by, *per))], [*map(ident, by)], []
    for index, check in enumerate(checks):
        probe = None if check.drift else probe_for(check, masks)
        if probe and (value := probe.in_row()):
            in_row.append(f"{value} AS _lg_row{index}")
        values = (
            probe.in_group(f"_lg_row{index}") if probe else [f"({syntax.bare(check.drift or '')})::DOUBLE"]
        )
        names = [f"_lg_value{index}_{position}" for position in range(len(values))]
        in_group += [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]
        totals = probe.over_groups(*names) if probe else [f"list({_group_name(per)})", f"list({names[0]})"]
        over_groups += totals
        widths.append(len(totals))
    rows = f"SELECT {', '.join(in_row)} FROM {batch} AS this"
    groups = f"SELECT {', '.join(in_group)} FROM ({rows}) AS this {_group_by((*by, *per))}"
    return f"SELECT {', '.join(over_groups)} FROM ({groups}) {_group_by(by)}", widths


def _group_by(columns: Sequence[str]) -> str:
    return f"GROUP BY {idents(columns)}" if columns else ""


def _group_name(per: Sequence[str]) -> str:
    return f"to_json([{', '.join(f'{ident(name)}::VARCHAR' for name in per)}])::VARCHAR"


def _scan(
    session: Session, checks: Sequence[Check], batch: str, masks: Masks
) -> list[Sequence[Any] | QueryError]:
    sql, widths = scan_sql(checks, batch, masks)
    try:
        return [*_split(session.row(sql), widths)]
    except QueryError as error:
        # Only the check at fault may be marked errored.
        return [error] if len(checks) == 1 else [_scan(session, [check], batch, masks)[0] for check in checks]


def _split(values: Sequence[Any], widths: Sequence[int]) -> list[Sequence[Any]]:
    remaining = iter(values)
    return [[next(remaining) for _ in range(width)] for width in widths]


def _result(
    session: Session, check: Check, values: Sequence[Any], is_feed: bool, masks: Masks
) -> CheckResult:
    probe = probe_for(check, masks)
    outcome = probe.read(values)
    result = CheckResult(
        check.name,
        "failed" if outcome.is_failed else "passed",
        on_fail(check, is_feed),
        outcome.reason,
        outcome.measured,
        outcome.limit,
        failing=outcome.failing,
        stored_signature=outcome.signature if outcome.is_failed else "",
    )
    try:
        return _with_evidence(session, probe, result, masks) if outcome.is_failed else result
    except QueryError as error:
        return _errored(check, error, masks)


def _with_evidence(session: Session, probe: Probe, result: CheckResult, masks: Masks) -> CheckResult:
    if masks and probe.check.query:
        return _with_masked_query(session, probe.failing_rows(), result, masks)
    failing, shown = (masks.applied(session, rows) for rows in (probe.failing_rows(), probe.shown()))
    return with_rows(session, result, failing, shown)


def with_rows(session: Session, result: CheckResult, failing: str, shown: str | None = None) -> CheckResult:
    """Store a result's failing rows, and give it a sample of them, or of `shown`."""
    evidence = session.write(f"SELECT {_SHOWN} FROM ({failing})", "evidence")
    sampled = f"SELECT {_SHOWN} FROM ({shown})" if shown else f"FROM {session.read(evidence)}"
    return replace(result, evidence=evidence, sample=session.sample(sampled))


def _with_masked_query(session: Session, query: str, result: CheckResult, masks: Masks) -> CheckResult:
    """Add the rows that a query finds in the masked batch, unless it needs the real values to find them.

    Its columns may be computed in any way, so they cannot be masked afterwards.
    """
    rows = f"WITH this AS ({masks.applied(session, _THIS)}) FROM ({query})"
    with suppress(QueryError):
        if session.row(f"SELECT count(*) FROM ({rows})")[0] == result.failing:
            return with_rows(session, result, rows, rows)
    return result


def _errored(check: Check, error: QueryError, masks: Masks) -> CheckResult:
    sql = statement(check)
    if masks and (masks.read_by(sql) if sql else any(map(masks.on, check.complete))):
        return CheckResult(check.name, "errored", reason=Reason(CheckCode.ERROR_NOT_SHOWN))
    return CheckResult(check.name, "errored", reason=Reason.of(CheckCode.CHECK_ERRORED, error=Quoted(error)))
