"""Whether two columns of numbers that seem alike may be in other units, or measure other things."""

from collections.abc import Iterable
from decimal import Decimal
from difflib import SequenceMatcher

from lakegate.infer.glossary import terms
from lakegate.readers import numbers

_MAGNITUDE = 10


def says_more(left: str, right: str) -> bool:
    """Whether the names share a word and one has another, as `price` and `price_cents` do. Ids are spared."""
    ours, theirs = terms(left), terms(right)
    if ours == theirs or ours.isdisjoint(theirs) or "id" in ours | theirs:
        return False
    our_rest, their_rest = (" ".join(sorted(rest)) for rest in (ours - theirs, theirs - ours))
    return SequenceMatcher(None, our_rest, their_rest).ratio() < 0.8  # `incidence_rate` is `incident_rate`.


def differ_in_magnitude(left: Iterable[str], right: Iterable[str]) -> bool:
    """Whether most values of one are over ten times most values of the other."""
    small, large = sorted((_quartiles(left), _quartiles(right)))
    return bool(small) and large[0] > _MAGNITUDE * small[-1]


def _quartiles(texts: Iterable[str]) -> list[Decimal]:
    """Return the lower and the upper quartile of the sizes that no decimal mark would change."""
    readings = ({abs(number) for mark in ".," if (number := numbers.parse(text, mark))} for text in texts)
    sizes = sorted(size for found in readings if len(found) == 1 for size in found)
    return [sizes[len(sizes) // 4], sizes[-1 - len(sizes) // 4]] if sizes else []
