"""Summing up a sample of one column.

    kind               number, text, time or other
    nulls              share of rows
    seen, distinct     non-null values in the sample, and how many differ
    top                the commonest values, with their counts
    numeric            text and numbers: the share that are finite numbers
    digest, sketch     a hash of all the values in any order; the smallest hashes of the distinct ones

Text:

    length, longest    the mean length, and the greatest
    widths, case       counts by length, and by `upper`, `lower` and `mixed`
    marks              for each of `MARKS` and each ASCII separator, how many values have it
    respelled          values that are a commoner one but for case, separators and leading zeros

Numbers, text that holds numbers, and times (in seconds):

    min, max           the extremes
    low, high          the same, once a few values are left out at each end
    zeros, negatives   numbers: their shares
    size, scatter      numbers: mean and deviation of log |x| where x is not zero
    decimals           numbers other than zero: counts by decimal places; 300 has -2
    gaps               whole numbers that never repeat: the share of their range that is skipped
    middle, hours      times: the median, and counts by hour of the day
"""

import math
import re
import string
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate, compress
from operator import mul
from typing import Any, TypeVar
from zlib import crc32

from lakegate.checks.learned.history import SKETCH, Stats
from lakegate.checks.learned.samples import LONGEST, full_length

K = TypeVar("K", bound=Hashable)

MARKS = {"digit": "[0-9]", "letter": "[A-Za-z]", "foreign": r"[^\x00-\x7f]"}
"""Classes of characters, in patterns that Python and the engine read alike."""
SEPARATORS = frozenset(string.punctuation + " ")
VALUE_WIDTH = 40
"""Where a common value is cut, and the greatest of `widths`."""
FEWEST_DECIMALS, MOST_DECIMALS = -3, 9

_TOP_NUMBERS = 5
_MARK_PATTERNS = {name: re.compile(pattern) for name, pattern in MARKS.items()}
_SEPARATOR_BYTES = "".join(SEPARATORS).encode()
_LEADING_ZEROS = re.compile("0(?<![0-9]0)0*(?=[0-9])")
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def column_stats(kind: str, cells: Sequence[Any], most_common: int) -> Stats:
    tally = Counter(cells)
    if kind == "text":
        return dict(_stats_of_texts(frozenset(tally.items()), most_common))
    return _stats(kind, tally, most_common)


@lru_cache(maxsize=32)
def _stats_of_texts(tally: frozenset[tuple[str | None, int]], most_common: int) -> Stats:
    """Texts cost the most, and a feed's names and codes are often just those of its last delivery."""
    return _stats("text", dict(tally), most_common)


def _stats(kind: str, tally: dict[Any, int], most_common: int) -> Stats:
    rows = sum(tally.values())
    seen = rows - tally.pop(None, 0)
    if not seen:
        return {"kind": kind, "nulls": 1.0, "seen": 0, "distinct": 0, "top": {}, "sketch": []}
    is_text = kind in ("text", "other")
    values = sorted(filter(math.isfinite, tally) if isinstance(next(iter(tally)), float) else tally)
    counts = list(map(tally.__getitem__, values))
    texts = values if is_text else list(map(str, values))
    encoded = list(map(str.encode, texts))
    stats = {
        "kind": kind,
        "nulls": short(1 - seen / rows),
        "seen": seen,
        "distinct": len(values) + (sum(counts) < seen),
        "top": _top(kind, texts, counts, most_common),
        "digest": blake2b(b"\0".join([*encoded, str(counts).encode()]), digest_size=6).hexdigest(),
        "sketch": [hashed >> 4 for hashed in sorted(map(crc32, encoded))[:SKETCH]],
    }
    if kind == "text":
        stats |= _text_stats(texts, counts)
        numerals = list(map(_NUMERAL.fullmatch, texts))
        numbers = _summed(map(float, compress(texts, numerals)), compress(counts, numerals))
        values = sorted(filter(math.isfinite, numbers))
        counts, texts = [numbers[value] for value in values], list(map(str, values))
    if kind in ("text", "number"):
        stats["numeric"] = short(sum(counts) / seen)
    if kind != "other" and sum(counts) >= 0.9 * seen:
        stats |= _ends(values, counts)
        stats |= _time_stats(values, counts) if kind == "time" else _number_stats(values, texts, counts)
    return stats


def tail_rows(count: int) -> int:
    """Return the place of `low` and `high` among this many values, counted from their ends."""
    return min(max(3, count // 100), (count + 1) // 2)


def short(value: float) -> float:
    """Round to five significant digits, which keeps a stored profile small."""
    return float(f"{value:.5g}")


def _top(kind: str, texts: list[str], counts: list[int], most: int) -> dict[str, int]:
    is_whole = len(texts) <= most
    if kind != "text" and not (kind == "number" and is_whole):
        most = min(most, _TOP_NUMBERS)
    places = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)[:most]
    listed = [place for place in places if is_whole or counts[place] > 1]
    return _summed((texts[place][:VALUE_WIDTH] for place in listed), map(counts.__getitem__, listed))


def _summed(classes: Iterable[K], counts: Iterable[int]) -> dict[K, int]:
    totals: dict[K, int] = {}
    for name, count in zip(classes, counts, strict=True):
        totals[name] = totals.get(name, 0) + count
    return totals


def _by_number(totals: Mapping[int, int], least: int, most: int) -> dict[str, int]:
    numbers = sorted(totals)
    return _summed(
        (str(min(max(number, least), most)) for number in numbers), map(totals.__getitem__, numbers)
    )


def _text_stats(texts: list[str], counts: list[int]) -> Stats:
    lengths = _summed(map(full_length, texts), counts)
    respelled = _respelled(texts, counts)
    if max(lengths) > LONGEST:
        texts = [text[:LONGEST] for text in texts]
    everything = "".join(texts)
    marks = {
        separator: sum(count for text, count in zip(texts, counts, strict=True) if separator in text)
        for separator in sorted(SEPARATORS.intersection(everything))
    }
    for name, pattern in _MARK_PATTERNS.items():
        if pattern.search(everything):
            marks[name] = sum(compress(counts, map(pattern.search, texts)))
    upper, lower = (sum(compress(counts, map(is_so, texts))) for is_so in (str.isupper, str.islower))
    cased = sum(count for text, count in zip(texts, counts, strict=True) if text.upper() != text.lower())
    return {
        "length": short(sum(map(mul, lengths, lengths.values())) / sum(counts)),
        "longest": max(lengths),
        "widths": _by_number(lengths, 0, VALUE_WIDTH),
        "case": {"upper": upper, "lower": lower, "mixed": max(cased - upper - lower, 0)},
        "marks": marks,
        "respelled": respelled,
    }


def _respelled(texts: list[str], counts: list[int]) -> int:
    together = _LEADING_ZEROS.sub("", "\0".join(texts).lower())
    bare = together.encode().translate(None, _SEPARATOR_BYTES).split(b"\0")
    if len(bare) != len(texts) or len(set(bare)) == len(texts):
        return 0
    commonest = {spelling: count for count, spelling in sorted(zip(counts, bare, strict=True))}
    return sum(counts) - sum(commonest.values())


def _ends(values: list[float], counts: list[int]) -> Stats:
    places = list(accumulate(counts))
    tail = tail_rows(places[-1])
    low, high = values[bisect_left(places, tail)], values[bisect_right(places, places[-1] - tail)]
    return {"min": float(values[0]), "max": float(values[-1]), "low": float(low), "high": float(high)}


def _time_stats(seconds: list[float], counts: list[int]) -> Stats:
    places = list(accumulate(counts))
    hours = _summed([int(second // 3600 % 24) for second in seconds], counts)
    return {"middle": seconds[bisect_left(places, places[-1] / 2)], "hours": _by_number(hours, 0, 23)}


def _number_stats(values: list[float], texts: list[str], counts: list[int]) -> Stats:
    total, first_zero, first_positive = sum(counts), bisect_left(values, 0), bisect_right(values, 0)
    zeros, negatives = sum(counts[first_zero:first_positive]), sum(counts[:first_zero])
    stats: Stats = {"zeros": short(zeros / total), "negatives": short(negatives / total), "decimals": {}}
    if zeros == total:
        return stats
    counts, texts = list(compress(counts, values)), list(compress(texts, values))
    values = list(filter(None, values))
    logs = list(map(math.log, map(abs, values)))
    weighted = list(map(mul, logs, counts))
    mean = math.fsum(weighted) / (total - zeros)
    variance = math.fsum(map(mul, weighted, logs)) / (total - zeros) - mean * mean
    decimals = _by_number(_by_decimals(values, texts, counts), FEWEST_DECIMALS, MOST_DECIMALS)
    return stats | {
        "size": round(mean, 7),
        "scatter": short(math.sqrt(max(variance, 0))),
        "decimals": decimals,
    }


def _by_decimals(values: list[float], texts: list[str], counts: list[int]) -> dict[int, int]:
    if isinstance(values[0], float):
        return _summed(map(_decimals, texts), counts)
    is_round = [not value % 10 for value in values]  # Most whole numbers need no closer look.
    totals = _summed(map(_decimals, compress(texts, is_round)), compress(counts, is_round))
    return totals | {0: others} if (others := sum(counts) - sum(totals.values())) else totals


def _decimals(number: str) -> int:
    """Return the decimal places of a number other than zero, as Python spells it."""
    digits, _, exponent = number.partition("e")
    whole, _, fraction = digits.partition(".")
    places = len(fraction) if fraction not in ("", "0") else len(whole.rstrip("0")) - len(whole)
    return places - int(exponent) if exponent else places
