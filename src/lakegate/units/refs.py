"""Taking a REF apart."""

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
