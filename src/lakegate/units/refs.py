"""Making a REF, and taking one apart."""

import re
from typing import NamedTuple


class RefParts(NamedTuple):
    """`feed/name` or `table@partition`. The first sign decides, since what follows may hold either."""

    source: str
    separator: str
    rest: str

    @property
    def is_delivery(self) -> bool:
        return self.separator == "/"


def ref_parts(ref: str) -> RefParts:
    return RefParts(*re.split(r"([/@]|\Z)", ref, maxsplit=1))


def table_ref(table: str, partition: str | None) -> str:
    """Return the REF of a partition, or of the table if there is none."""
    return table if partition is None else f"{table}@{partition}"
