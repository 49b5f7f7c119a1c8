"""Refusing Spark SQL whose result depends on more than its inputs."""

import re
from collections.abc import Callable, Sequence

from lakegate.engine.syntax import BadSql, line_at
from lakegate.models.spark_sql import find_words

_CALLS = frozenset(
    """now curdate localtimestamp localtime rand randn random randstr uniform uuid shuffle
    monotonically_increasing_id spark_partition_id input_file_name input_file_block_start
    input_file_block_length reflect try_reflect java_method identifier tablesample user
    version current_database current_schema current_catalog current_path""".split()  # noqa: SIM905
)
_WORDS = frozenset(["current_date", "current_time", "current_timestamp", "current_user", "session_user"])
# Each of these words is a column if there is one by that name, and else this call.
_COLUMNS_OR_CALLS = {"user": "current_user()", "current_path": "current_path()", "localtime": "current_time("}
_TIME_TYPES = frozenset(["date", "timestamp", "timestamp_ntz", "timestamp_ltz"])
_TIME_CALLS = _TIME_TYPES | {f"{prefix}to_{name}" for name in _TIME_TYPES for prefix in ("", "try_")}
_MOVING_TIME = re.compile(r"""r?['"]\s*(now|today|yesterday|tomorrow)\b.*""", re.IGNORECASE | re.DOTALL)
_NO_TIME = "lakegate_no_time"
_READ_AS_TIME = re.compile(
    rf"""cast\((\w+\()*{_NO_TIME}\)* as (date|timestamp)"""
    rf"""|'{_NO_TIME}' .* cannot be cast to "(DATE|TIMESTAMP)""",
    re.IGNORECASE,
)


def require_pure(sql: str) -> None:
    """Raise BadSql if the text alone shows that the result can differ from run to run."""
    words = find_words(sql)
    texts = [word[0].lower().strip("`") for word in words]
    for index, word in enumerate(words):
        text, before, after = (
            texts[index],
            ["", "", *texts[max(0, index - 2) : index]][-2:],
            texts[index + 1 :],
        )
        if (
            (text in _CALLS and after[:1] == ["("])
            or (text == "unix_timestamp" and after[:2] == ["(", ")"])
            or (text == "aes_encrypt" and _draws_a_vector(after))
            or (text in _WORDS and before[1] not in (".", "as"))
            or (_MOVING_TIME.fullmatch(word[0]) and _is_made_a_time(before, after))
        ):
            raise _impure(sql, word)


def require_pure_plan(sql: str, explain: Callable[[str], str]) -> None:
    """Raise BadSql if Spark takes a word for the clock or the user, which can depend on the inputs' columns.

    `explain` returns Spark's plans for a query, or else its error.
    """
    for word in find_words(sql):
        call = _COLUMNS_OR_CALLS.get(word[0].lower().strip("`"))
        if call and call in explain(sql):
            raise _impure(sql, word)
        # Spark puts the time in place of such text without a trace, so ask what it makes of other text.
        if _MOVING_TIME.fullmatch(word[0]) and _READ_AS_TIME.search(
            explain(f"{sql[: word.start()]}'{_NO_TIME}'{sql[word.end() :]}")
        ):
            raise _impure(sql, word)


def _is_made_a_time(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether the words around some text make it a date or a timestamp."""
    opener, previous = before
    return (
        previous in _TIME_TYPES
        or (previous == "(" and opener in _TIME_CALLS)
        or (previous == "(" and opener in ("cast", "try_cast") and not _TIME_TYPES.isdisjoint(after[1:2]))
        or (list(after[:2]) == [":", ":"] and not _TIME_TYPES.isdisjoint(after[2:3]))
    )


def _draws_a_vector(after: Sequence[str]) -> bool:
    """Whether these arguments of `aes_encrypt` leave it to draw a random initialisation vector."""
    depth, arguments = 0, 1
    for text in after:
        depth += (text == "(") - (text == ")")
        arguments += text == "," and depth == 1
        if not depth or text.strip("'\"") == "ecb":
            break
    return after[:1] == ["("] and not depth and arguments < 5


def _impure(sql: str, word: re.Match[str]) -> BadSql:
    text = word[0].lower().strip("`")
    problem = f"`{text}` can differ from run to run, so a rebuild would not give the same rows"
    return BadSql(problem, line_at(sql, word.start()))
