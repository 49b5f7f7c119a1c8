"""Users' text, spelled so that YAML gives it back unchanged."""

import json
import re
from collections.abc import Iterable, Mapping

from lakegate.engine import ident, syntax
from lakegate.project.document import escape_variables

_OTHER_TYPE = re.compile(r"(?i)null|true|false|yes|no|on|off|y|n|\d.*")


def quoted(text: str) -> str:
    return escape_variables(_string(text))


def single_quoted(text: str) -> str:
    """Return a string in which backslashes stay as they are."""
    return "'" + escape_variables(text.replace("'", "''")) + "'"


def sql_name(name: str) -> str:
    """Return a column's name for SQL, in quotes only if it needs them."""
    try:
        is_bare = name.isidentifier() and syntax.expression(name)["class"] == "COLUMN_REF"
    except syntax.BadSql:
        is_bare = False
    return name if is_bare else ident(name)


def scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[\w/][\w/.*-]*", text) and text.lower() != "null"
    return text if is_plain else quoted(text)


def map_key(text: str) -> str:
    """Return a key that any YAML reader takes for text. Variables are not expanded in keys."""
    return text if re.fullmatch(r"\w[\w.-]*", text) and not _OTHER_TYPE.fullmatch(text) else _string(text)


def listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, texts))}]"


def one_or_listed(texts: list[str]) -> str:
    return scalar(texts[0]) if len(texts) == 1 else listed(texts)


def mapping(values: Mapping[str, object]) -> str:
    return f"{{{', '.join(f'{key}: {_flow(value)}' for key, value in values.items())}}}"


def _flow(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_flow, value))}]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def comment(remark: str) -> str:
    """Return a comment for the end of a line, or nothing if there is no remark."""
    return "  # " + "".join(char if char.isprintable() else " " for char in remark) if remark else ""


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
