"""A Python model's source without its comments, docstrings and layout.

Python versions split f-strings into different tokens, and `ast.unparse` spells them differently.
So what is ignored is cut out of the text, and the rest is kept as it was written.
"""

import ast
import io
import tokenize
from collections.abc import Iterable


def normalized_lines(source: str) -> list[str]:
    """Return the lines of code. Blank lines and trailing spaces are kept only inside strings."""
    docstrings = {
        (node.lineno, node.col_offset)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    }
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    in_string = _lines_that_end_in_a_string(tokens)
    lines = [line.rstrip("\r\n") for line in io.StringIO(source)]
    is_verbatim = [number in in_string for number in range(1, len(lines) + 1)]
    for token in reversed(tokens):
        if token.type == tokenize.COMMENT or (token.type == tokenize.STRING and token.start in docstrings):
            (first, start), (last, end) = token.start, token.end
            lines[first - 1 : last] = [lines[first - 1][:start] + lines[last - 1][end:]]
            del is_verbatim[first - 1 : last - 1]
    return [
        line if verbatim else line.rstrip()
        for line, verbatim in zip(lines, is_verbatim, strict=True)
        if verbatim or line.strip()
    ]


def _lines_that_end_in_a_string(tokens: Iterable[tokenize.TokenInfo]) -> set[int]:
    numbers: set[int] = set()
    opened_on = []
    for token in tokens:
        name = tokenize.tok_name[token.type]
        # An f-string is one STRING token in Python 3.11, and a run from FSTRING_START to FSTRING_END later.
        if name.endswith(("STRING", "STRING_START")):
            opened_on.append(token.start[0])
        if name.endswith(("STRING", "STRING_END")):
            numbers.update(range(opened_on.pop(), token.end[0]))
    return numbers
