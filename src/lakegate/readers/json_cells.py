"""Taking values out of JSON in the engine, with every digit of their numbers.

The engine parses a fraction into a double, so `1.10` and long amounts would change. Such numbers are
first wrapped in marked strings, and unwrapped once they are out.
"""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.engine import Session, literal
from lakegate.readers.source import Field, Source

STRING = r'"(?:[^"\\]|\\.)*"'
_MARK = "\ufdd0number\ufdd0"
_FRAGILE = r"[:,\[]\s*-?(?:[\d.]{16}|\d+\.\d*0\b|[\d.]+[eE]|0\.0000)"
_FRACTION = r"-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"


def is_fragile(document: str) -> str:
    """Return SQL for whether a document may hold a number that a double would change."""
    return f"regexp_matches({document}, '{_FRAGILE}')"


def is_lax(document: str) -> str:
    """Return SQL for whether a document has a comma at a list's end, a NaN or an infinity.

    The engine takes those for JSON, which RFC 8259 does not.
    """
    return rf"""regexp_matches({document}, '^(?:[^"]|{STRING})*(?:,\s*[\]}}]|(?i:nan|inf))')"""


def protected(document: str) -> str:
    """Return SQL for the document with its fractions wrapped in marked strings."""
    # Strings must be matched too, to step over them. That leaves an empty wrapper after each.
    wrapped = f"""regexp_replace({document}, '({STRING})|({_FRACTION})', '\\1"{_MARK}\\2"', 'g')"""
    return (
        f"CASE WHEN {is_fragile(document)} "
        f"""THEN replace({wrapped}, '"{_MARK}"', '') ELSE {document} END"""
    )


def pointer(keys: Sequence[str]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


def cell(value: str, json_type: str, is_protected: bool = True) -> tuple[str, str]:
    """Return SQL for an extracted value's text as it was sent, and its contract type."""
    text, of_string = value, "'text'"
    if is_protected:
        of_string = f"if(starts_with({value}, '{_MARK}'), 'float', 'text')"
        text = (
            f"CASE WHEN NOT contains({value}, '{_MARK}') THEN {value} "
            f"WHEN {json_type} = 'VARCHAR' THEN replace({value}, '{_MARK}', '') "
            f"""ELSE regexp_replace({value}, '"{_MARK}([^"]*)"', '\\1', 'g') END"""
        )
    kind = (
        f"CASE {json_type} WHEN 'VARCHAR' THEN {of_string} WHEN 'UBIGINT' THEN 'int' "
        "WHEN 'BIGINT' THEN 'int' WHEN 'DOUBLE' THEN 'float' WHEN 'BOOLEAN' THEN 'bool' ELSE 'json' END"
    )
    return f"({text})", f"({kind})"


def json_field(header: str, text: str, kind: str) -> Field:
    return Field(header, text, kind, json=f"if({kind} = 'text', to_json({text})::VARCHAR, {text})")


def keys_within(session: Session, source: Source, parent: Field, keys: Sequence[str]) -> list[str]:
    """Return every key that any record has at this place inside a nested value."""
    inner = f"CASE WHEN json_valid({parent.text}) THEN json_keys({parent.text}, {pointer(keys)}) END"
    return [key for (key,) in session.rows(f"SELECT DISTINCT unnest({inner}) FROM ({source.rows})")]


def reach(parent: Field, keys: Sequence[str]) -> Field:
    """Return the field that a dotted alias names inside a nested value."""
    document = protected(f"(CASE WHEN json_valid({parent.text}) THEN {parent.text} END)")
    value, json_type = (
        f"{call}({document}, {pointer(keys)})" for call in ("json_extract_string", "json_type")
    )
    header = ".".join([parent.header, *keys])
    repeats = " OR ".join(_has_twice(parent.text, keys[:depth], key) for depth, key in enumerate(keys))
    return replace(json_field(header, *cell(value, json_type)), repeats_key=f"({repeats})")


def _has_twice(document: str, above: Sequence[str], key: str) -> str:
    """Return SQL for whether the object at a place in a document has a key more than once."""
    # Parsing is slow, and needless unless the key is spelled out twice or may be escaped.
    spelled = literal(f'"{key}"')
    may_repeat = f"len(string_split({document}, {spelled})) > 2 OR contains({document}, '\\')"
    same = f"list_filter(json_keys({document}, {pointer(above)}), lambda _lg_key: _lg_key = {literal(key)})"
    count = f"CASE WHEN json_valid({document}) THEN len({same}) END"
    return f"coalesce(CASE WHEN {may_repeat} THEN {count} END > 1, false)"
