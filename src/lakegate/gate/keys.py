"""What a feed's key asks of one batch: no repeats, and for a snapshot, no key in doubt."""

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, idents
from lakegate.gate.bindings import ColumnMapping
from lakegate.gate.files import Files
from lakegate.gate.typed_rows import QUARANTINED, REASONS, WAS_CHECKED, TypedRows
from lakegate.project import Feed
from lakegate.readers import FAULT, Source, has_wrong_field_count
from lakegate.units import CheckResult, DataFile, Reason
from lakegate.units.wording import GateCode

NO_CONFLICT = CheckResult("key", "passed", reason=Reason(GateCode.NO_KEY_CONFLICT), waivable=False)
_REPEATED_HASHES = "_lg_repeated_hashes"
_MANY_ROWS = 50_000
"""With fewer, one more statement costs more than it can save."""
_KINDS_OF_REPEAT = (GateCode.DUPLICATE, GateCode.SUPERSEDED_VERSION, GateCode.CONFLICTS_ON_KEY)
_DUPLICATE, _SUPERSEDED, _CONFLICT = range(len(_KINDS_OF_REPEAT))


def is_unique(rows: TypedRows, feed: Feed) -> bool:
    """Whether the keys are proved distinct. If not, the session keeps the hashes that `deduplicate` reads."""
    key = idents(feed.key)
    if rows.received >= _MANY_ROWS and _is_ascending(rows.session, key):
        return True
    # Distinct hashes prove distinct keys, at half the cost of comparing.
    repeated = f"SELECT hash({key}) FROM {BATCH} GROUP BY 1 HAVING count(*) > 1"
    return not rows.session.row(f"CREATE TABLE {_REPEATED_HASHES} AS {repeated}")[0]


def _is_ascending(session: Session, key: str) -> bool:
    """Many exports are sorted by their key. That takes no memory to prove, and disorder shows at once."""
    steps = f"SELECT row({key}) > lag(row({key})) OVER () AS rises FROM {BATCH} OFFSET 1"
    return not session.rows(f"FROM ({steps}) WHERE rises IS NOT TRUE LIMIT 1")


def deduplicate(rows: TypedRows, feed: Feed) -> CheckResult:
    """Quarantine the repeats of each key. Return the check `key`, which fails if a key's rows differ."""
    session, key = rows.session, idents(feed.key)
    version = idents(dict.fromkeys([*feed.key, *filter(None, [feed.version_by])]))
    is_older = "false"
    if feed.version_by and not feed.is_folded:
        is_older = f"{ident(feed.version_by)} < max({ident(feed.version_by)}) OVER (PARTITION BY {key})"
    session.rows(f"""
        CREATE TABLE _lg_repeats AS
        SELECT *, CASE
            WHEN _line > min(_line) OVER (PARTITION BY {rows.columns}) THEN {_DUPLICATE}
            WHEN {is_older} THEN {_SUPERSEDED}
            WHEN _line > min(_line) OVER (PARTITION BY {version}) THEN {_CONFLICT} END AS _lg_kind
        FROM {BATCH} WHERE hash({key}) IN (FROM {_REPEATED_HASHES})""")
    repeats = [
        (Reason(code), f"FROM _lg_repeats WHERE _lg_kind = {kind}")
        for kind, code in enumerate(_KINDS_OF_REPEAT)
    ]
    rows.quarantine(repeats, were_checked=True)
    (conflicts,) = session.row(
        f"SELECT count(DISTINCT row({version})) FROM _lg_repeats WHERE _lg_kind = {_CONFLICT}"
    )
    if not conflicts:
        return NO_CONFLICT
    conflicting = rows.masked(f"""
        SELECT * EXCLUDE (_lg_kind) FROM _lg_repeats
        QUALIFY bool_or(_lg_kind = {_CONFLICT}) OVER (PARTITION BY {version}) ORDER BY {version}, _line""")
    code = GateCode.VERSION_CONFLICT if feed.version_by else GateCode.KEY_CONFLICT
    return CheckResult(
        "key",
        "failed",
        reason=Reason.of(code, feed.version_by, keys=conflicts, key=feed.key),
        measured=conflicts,
        limit="0 keys",
        failing=conflicts,
        sample=session.sample(f"{conflicting} LIMIT 5"),
        evidence=session.write(conflicting, "evidence"),
        waivable=False,
    )


def find_readable_keys(rows: TypedRows, feed: Feed, files: Files) -> str:
    """Return an SQL condition: whether the key of one of the batch's quarantined records can be read."""
    session = rows.session
    session.rows("CREATE TABLE _lg_whole_keys (_line BIGINT)")
    for file in files.found_in(session, QUARANTINED):
        session.rows(f"INSERT INTO _lg_whole_keys {_lines_with_whole_keys(feed, file.source, file.mapping)}")
    tests = [_is_readable(rows, feed, name) for name in feed.key]
    tests.append(f"({FAULT} IS NULL OR _line IN (FROM _lg_whole_keys))")
    return f"({WAS_CHECKED} OR {' AND '.join(tests)})"


def keep_keys(rows: TypedRows, feed: Feed, has_key: str, dataset: str) -> DataFile:
    """Write the keys of the quarantined records that meet the condition of `find_readable_keys`."""
    keys = f"SELECT DISTINCT {idents(feed.key)} FROM {rows.of(QUARANTINED)} WHERE {has_key}"
    return rows.session.write(rows.masked(keys), dataset)


def _is_readable(rows: TypedRows, feed: Feed, name: str) -> str:
    """Return an SQL condition: whether a key column has a value, or a NULL that the sender meant."""
    was_invalid = rows.reasons.any_of(
        REASONS, lambda reason: reason.code is GateCode.BREAKS_TYPE and reason.column == name
    )
    return f"({ident(name)} IS NOT NULL OR NOT ({feed.is_required(name)} OR {was_invalid}))"


def _lines_with_whole_keys(feed: Feed, source: Source, mapping: ColumnMapping) -> str:
    """Return a SELECT of the malformed records whose key comes first, so unshifted, and is not cut short."""
    leading = source.fields[: len(feed.key)]
    key_fields = {binding.field for binding in mapping.declared if binding.name in feed.key}
    if source.is_typed or key_fields != set(leading) or len(source.fields) == len(leading):
        return "SELECT 0 WHERE false"
    return (
        f"SELECT _line FROM ({source.rows}) "
        f"WHERE {has_wrong_field_count()} AND {source.fields[len(leading)].text} IS NOT NULL"
    )
