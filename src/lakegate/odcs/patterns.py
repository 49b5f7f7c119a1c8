"""Between a contract's regular expressions, which follow ECMA-262, and a column's, which follow RE2."""

import re

_TOKEN = re.compile(r"\[\^?(?:\\.|[^\]\\])*\]|\\u[0-9a-fA-F]{4}|\\.|.", re.DOTALL)
_SPACES = r"\s\v\pZ\x{feff}"
"""What `\\s` means in ECMA-262. In RE2 it is five ASCII characters."""
_TOKENS = {r"\s": f"[{_SPACES}]", r"\S": f"[^{_SPACES}]", "[^]": "(?s:.)", "[]": r"[^\s\S]"}
_ONLY_RE2 = r"\(\?[^:]|\[:\^?[a-z]+:\]|\[\^?\]|\\[pPAzQCa]|\\x\{"


def whole_value(pattern: str) -> str:
    """Return a column's pattern for a contract's. With any anchor, an end that has none is left open."""
    tokens = [_in_re2(token) for token in _TOKEN.findall(pattern)]
    if tokens[:4] == list("^(?:") and tokens[-2:] == list(")$") and _is_one_piece(tokens[4:-2], ""):
        return "".join(tokens[4:-2])
    is_closed = tokens[:1] == ["^"] and tokens[-1:] == ["$"] and _is_one_piece(tokens, "|")
    translated = "".join(tokens)
    return translated if is_closed or not has_anchor(pattern) else f"(?s:.*)(?:{translated})(?s:.*)"


def has_anchor(pattern: str) -> bool:
    return not {"^", "$"}.isdisjoint(_TOKEN.findall(pattern))


def anchored(pattern: str) -> str | None:
    """Return a contract's pattern for a column's, or None if it has syntax that ECMA-262 lacks."""
    return None if re.search(_ONLY_RE2, pattern) else f"^(?:{pattern})$"


def _is_one_piece(tokens: list[str], separator: str) -> bool:
    """Whether the tokens close no group that they did not open, and have `separator` only within groups."""
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth < 0 or (depth == 0 and token == separator):
            return False
    return True


def _in_re2(token: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return rf"\x{{{match[1]}}}" if match[1] else _SPACES if match[0] == r"\s" else match[0]

    return _TOKENS.get(token) or re.sub(r"\\u([0-9a-fA-F]{4})|\\.", escape, token)
