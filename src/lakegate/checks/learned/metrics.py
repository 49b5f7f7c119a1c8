"""The names of the learned checks."""

DELIVERY_METRICS = ("volume", "duplicates", "repeat", "keys")
COLUMN_METRICS = (
    *("nulls", "zeros", "negatives", "constant", "format", "gaps", "size", "largest", "smallest", "length"),
    *("categories", "missing", "values", "dates", "span", "repeat", "swapped", "changes", "jump"),
    *(
        "range",
        "spelling",
        "case",
        "separators",
        "width",
        "precision",
        "order",
        "dependency",
        "offset",
        "hours",
        "falls",
    ),
)
_DELIVERY_SHARES = ("duplicates", "keys")
_COLUMN_SHARES = (
    *("nulls", "zeros", "negatives", "constant", "format", "gaps", "missing", "values", "changes", "range"),
    *("spelling", "case", "separators", "width", "precision", "order", "dependency", "offset", "hours"),
    "falls",
)


def is_share(check: str) -> bool:
    """Whether the check of this name is a learned one that measures a share, from 0 to 1."""
    column, _, metric = check.removeprefix("learned ").rpartition(".")
    return check.startswith("learned ") and metric in (_COLUMN_SHARES if column else _DELIVERY_SHARES)
