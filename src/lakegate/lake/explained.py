"""The reasons behind a public result's sentences, which are plain text."""

from collections.abc import Mapping
from typing import Any, TypeVar

from lakegate.units import Reason


class Explained:
    """A result that knows its reasons, so that nobody has to parse a sentence.

    They are in a slot, where `asdict`, `vars` and serializers do not look. A copy does not have them.
    """

    __slots__ = ("_reasons",)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


E = TypeVar("E", bound=Explained)


def explained(result: E, reasons: Mapping[str, Reason]) -> E:
    """Give a new result the reason for each of its sentences, and return it."""
    object.__setattr__(result, "_reasons", reasons)
    return result


def reason_behind(result: Explained, sentence: str) -> Reason:
    """Return the reason for one of a result's sentences. An unknown one is taken to quote a value."""
    reasons: Mapping[str, Reason] = getattr(result, "_reasons", {})
    return reasons.get(sentence) or Reason.quoting(sentence)
