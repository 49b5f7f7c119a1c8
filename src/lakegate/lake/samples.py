"""A check's sample, as people read it."""

import re
from collections.abc import Iterable, Mapping

# An item of a list as the engine prints it, quoted or bare. A long list may be cut off anywhere.
_ITEM = re.compile(r"'((?:\\.|[^'\\])*)'?|([^][,' \\][^],]*)")


def readable_sample(sample: Iterable[Mapping[str, str | None]]) -> list[dict[str, str | None]]:
    """Spell out the lists of reasons. The stored sample must stay: it is part of a failure's signature."""
    return [
        {name: _joined(cell) if name == "_reasons" and cell else cell for name, cell in row.items()}
        for row in sample
    ]


def _joined(listed: str) -> str:
    return "; ".join(bare or re.sub(r"\\(.)", r"\1", quoted) for quoted, bare in _ITEM.findall(listed))
