"""The values that have been erased, known only by their keyed hashes."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from lakegate.units.tables import DataFile

HASH_LENGTH = 32
_TOKEN_START = re.compile(r"(?<![\w.@+-])\S")
_TOKEN_END = re.compile(r"(?![\w.@+-])")


@dataclass(frozen=True)
class ErasedValues:
    key: str
    hashes: frozenset[str]
    lengths: frozenset[int]
    """Those of the values, without which a text could not be searched for them."""

    @classmethod
    def of(cls, key: str, values: Iterable[str]) -> "ErasedValues":
        distinct = set(values)
        return cls(key, frozenset(_hashed(key, value) for value in distinct), frozenset(map(len, distinct)))

    def __or__(self, other: "ErasedValues") -> "ErasedValues":
        return ErasedValues(self.key, self.hashes | other.hashes, self.lengths | other.lengths)

    def are_in(self, text: str) -> bool:
        """Whether the text has one of the values as a whole token."""
        return any(
            _TOKEN_END.match(text, end) and _hashed(self.key, text[start:end]) in self.hashes
            for start in (found.start() for found in _TOKEN_START.finditer(text))
            for end in (start + length for length in self.lengths)
            if end <= len(text)
        )


def _hashed(key: str, value: str) -> str:
    return hashlib.sha256((key + value).encode(errors="replace")).hexdigest()[:HASH_LENGTH]


@dataclass(frozen=True)
class Erasure:
    """One request, for one feed."""

    id: str
    feed: str
    column: str
    values: ErasedValues
    key_file: DataFile
    """It lies in the storage, so the catalog alone cannot be used to guess a value."""
    time: datetime
    is_applied: bool = False
    """Whether the deliveries that came before it have been rewritten."""


@dataclass(frozen=True, slots=True)
class Trace:
    """Something that may hold erased records, and is yet to be purged."""

    kind: Literal["file", "unit", "batch", "table"]
    """For a batch or a table, it is the details of their checks."""
    name: str
