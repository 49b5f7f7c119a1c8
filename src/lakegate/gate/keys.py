"""What a feed's key asks of one delivery: no repeats, and for a snapshot, no key in doubt."""

from lakegate.checks import BATCH
from lakegate.engine import ident, idents, literal
from lakegate.errors import counted
from lakegate.gate.batch import WAS_CHECKED, TypedRows
from lakegate.gate.columns import ColumnMapping
from lakegate.gate.typed_rows import REASONS, ROWS
from lakegate.project import Feed
from lakegate.readers import FAULT, Source
from lakegate.units import CheckResult, DataFile

NO_CONFLICT = CheckResult("key", "passed", reason="no key has differing rows", waivable=False)


def is_unique(batch: TypedRows, feed: Feed) -> bool:
    """Distinct hashes prove distinct keys, at half the cost of comparing them."""
    return bool(
        batch.session.row(f"SELECT count(DISTINCT hash({idents(feed.key)})) = count(*) FROM {BATCH}")[0]
    )


def deduplicate(batch: TypedRows, feed: Feed) -> CheckResult:
    session, key = batch.session, idents(feed.key)
    version = idents(dict.fromkeys([*feed.key, *filter(None, [feed.version_by])]))
    is_older = "false"
    if feed.version_by and not feed.is_folded:
        is_older = f"{ident(feed.version_by)} < max({ident(feed.version_by)}) OVER (PARTITION BY {key})"
    session.rows(f"""
        CREATE TABLE _lg_repeats AS
        SELECT *, CASE
            WHEN _line > min(_line) OVER (PARTITION BY {batch.columns}) THEN 'duplicate'
            WHEN {is_older} THEN 'superseded'
            WHEN _line > min(_line) OVER (PARTITION BY {version}) THEN 'key' END AS _lg_reason
        FROM {BATCH} WHERE hash({key}) IN (SELECT hash({key}) FROM {BATCH} GROUP BY 1 HAVING count(*) > 1)""")
    batch.turn_away(
        "SELECT _line, _lg_reason FROM _lg_repeats WHERE _lg_reason IS NOT NULL", were_checked=True
    )
    (conflicts,) = session.row(
        f"SELECT count(DISTINCT row({version})) FROM _lg_repeats WHERE _lg_reason = 'key'"
    )
    if not conflicts:
        return NO_CONFLICT
    rows = f"""
        SELECT * EXCLUDE (_lg_reason) FROM _lg_repeats
        QUALIFY bool_or(_lg_reason = 'key') OVER (PARTITION BY {version}) ORDER BY {version}, _line"""
    mend = f"even at one {feed.version_by}" if feed.version_by else "and no `version_by` says which is newest"
    return CheckResult(
        "key",
        "failed",
        reason=f"{counted(conflicts, 'key')} ({', '.join(feed.key)}) {'has' if conflicts == 1 else 'have'} "
        f"rows that differ, {mend}; none may",
        measured=conflicts,
        limit="0 keys",
        failing=conflicts,
        sample=session.sample(f"{rows} LIMIT 5"),
        evidence=session.write(rows, "evidence"),
        waivable=False,
    )


def keep_keys(
    batch: TypedRows, feed: Feed, source: Source, layout: ColumnMapping, dataset: str
) -> tuple[DataFile | None, str]:
    """The readable keys of quarantined records, and a SELECT of the `_line` of those with none."""
    tests = []
    for name in feed.key:
        was_invalid = f"contains(array_to_string({REASONS}, ''), {literal(f'type: {name} ')})"
        tests.append(f"({ident(name)} IS NOT NULL OR NOT ({feed.is_required(name)} OR {was_invalid}))")
    tests.append(f"({FAULT} IS NULL OR _line IN ({_whole_keys(feed, source, layout)}))")
    turned = f"FROM {ROWS} WHERE {REASONS} IS NOT NULL"
    is_readable = f"({WAS_CHECKED} IS TRUE OR {' AND '.join(tests)})"
    keys = batch.session.write(f"SELECT DISTINCT {idents(feed.key)} {turned} AND {is_readable}", dataset)
    return keys, f"SELECT _line {turned} AND NOT {is_readable}"


def _whole_keys(feed: Feed, source: Source, layout: ColumnMapping) -> str:
    """The malformed records whose key can be trusted: it comes first, so unshifted, and is not cut short."""
    leading = source.fields[: len(feed.key)]
    fields = {each.field for each in layout.declared if each.name in feed.key}
    if source.is_typed or fields != set(leading) or len(source.fields) == len(leading):
        return "SELECT 0 WHERE false"
    return (
        f"SELECT _line FROM ({source.rows}) "
        f"WHERE {FAULT} LIKE '% field%' AND {source.fields[len(leading)].text} IS NOT NULL"
    )
