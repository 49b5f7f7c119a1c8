"""The type of a column that several senders each fill in their own way."""

from collections.abc import Sequence
from dataclasses import replace

from lakegate.infer.glossary import is_measure
from lakegate.infer.matching import Column
from lakegate.infer.samples import SentColumn
from lakegate.infer.types import Guess, decimal_type

_WIDEST_FIRST = ("timestamptz", "timestamp", "date")
_MOST_PLACES = 6
"""Beside a decimal, a float with at most this many places is a decimal whose last zeros were left off."""


def common_type(column: Column, senders: int) -> Guess:
    """Return the narrowest type that fits what each sender sends. The formats are left to the senders."""
    guess = _type(column.name, [sent for sent in column.sent if sent.values])
    if len(column.sent) < senders:
        remarks = (guess.remark, f"only from {len(column.sent)} of {senders} senders")
        return replace(guess, remark="; ".join(filter(None, remarks)))
    return guess


def _type(name: str, filled: Sequence[SentColumn]) -> Guess:
    if not filled:
        return Guess(remark="no values yet")
    types = {sent.guess.type for sent in filled}
    timed = [sent for sent in filled if sent.as_time]
    numbers = [sent.guess for sent in filled if sent.families & {"int", "fraction"}]
    # A few senders' odd values do not make text of everyone's dates and amounts; the gate stops those values.
    if 2 * len(timed) > len(filled) and any(sent.is_plainly_time for sent in timed):
        return _time([way for sent in timed for way in sent.as_time])
    if "bool" in types and all(sent.is_bool for sent in filled):
        return Guess("bool")
    are_amounts = is_measure(name) or any(guess.places for guess in numbers)
    if len(numbers) == len(filled) or (2 * len(numbers) > len(filled) and are_amounts):
        return _number(numbers)
    announced = next(
        (sent.guess.remark for sent in filled if sent.guess.is_announced and not sent.guess.is_time), ""
    )
    if len(types) == 1:
        remark = announced or next((sent.guess.remark for sent in filled if sent.guess.remark), "")
        return Guess(types.pop(), remark=remark, is_announced=bool(announced))
    remarks = (f"its senders differ: {', '.join(sorted(types))}", announced)
    return Guess(remark="; ".join(filter(None, remarks)), is_announced=True)


def _time(ways: Sequence[Guess]) -> Guess:
    types = {way.type for way in ways}
    remarks = {way.remark for way in ways}
    if "timestamptz" in types and len(types) > 1:
        remarks.add("a time with no offset is read as UTC, unless its sender has a `read.timezone`")
    return Guess(min(types, key=_WIDEST_FIRST.index), remark="; ".join(sorted(filter(None, remarks))))


def _number(guesses: Sequence[Guess]) -> Guess:
    types = {guess.type for guess in guesses}
    digits, places = max(guess.digits for guess in guesses), max(guess.places for guess in guesses)
    floats = [guess for guess in guesses if guess.type == "float"]
    has_decimals = any(kind.startswith("decimal") for kind in types)
    if len(types) == 1 and types != {"text"}:
        kind = types.pop()
    elif "int" in types and all(
        guess.type == "int" or (guess.is_number and guess.open_mark) for guess in guesses
    ):
        kind = (
            "int"  # The gate reads a lone `1.234` as a fraction, and only this type keeps it from that guess.
        )
    elif floats and not (has_decimals and all(0 < guess.places <= _MOST_PLACES for guess in floats)):
        kind = "float" if digits < 16 else "text"
    else:  # With an open mark this is never `int`, which would settle `1,234` without a word.
        kind = decimal_type(digits, places)
    return Guess(kind, is_never_negative=all(guess.is_never_negative for guess in guesses))
