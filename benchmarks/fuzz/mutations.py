"""Damage to bytes, and to the lines of a text."""

import gzip
import re
from dataclasses import replace
from random import Random

from benchmarks.fuzz.cases import Case, Row

TOKENS = [
    *(bytes([byte]) for byte in b'"""\',,;|\t\n\n\r\0\x1a\x0b\x0c\x1f\\ #-+.0{}[]:<>&=\xff\xc3\x85'),
    *(b'""', b'\\"', b'","', b"\r\n", b"\n\n", b"\r\r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\xc2\xa0"),
    *(b"\xed\xa0\x80", b"\xe2\x80\xa8", "İß٣²".encode(), b"sep=;\n", b"Total", b"id", b"_line", b"null"),
    *(b"1e999", b"1e-999", b"NaN", b"-0", b"9" * 40, b"9" * 5000, b"0000-00-00", b"99999-12-31", b"24:00"),
]


def mutated(random: Random, data: bytes, tokens: list[bytes] = TOKENS) -> bytes:
    """Return the bytes with a few insertions, losses, repeats or replacements."""
    for _ in range(random.choice([1, 1, 1, 2, 3, 8])):
        start = random.randint(0, min(len(data), random.choice([40, *[len(data)] * 4])))
        if random.random() < 0.4 and (edge := re.compile(rb"\b").search(data, start)):
            start = edge.start()
        end = start + random.choice([1, 1, 2, 5, 30])
        word_end = re.compile(rb"[\w.]*").match(data, start).end()
        other = random.randint(0, len(data))
        middle, rest = random.choice(
            [
                (random.choice(tokens), start),
                (random.choice(tokens), start),
                (random.choice(tokens), word_end),
                (random.choice(tokens)[:9] * random.choice([2, 3, 120, 2500]), start),
                (random.randbytes(1), start + 1),
                (b"", end),
                (data[start:end] * 2, end),
                (data[other : other + 30], start),
            ]
        )
        data = data[:start] + middle + data[rest:]
    return data


def with_lines_moved(random: Random, data: bytes) -> bytes:
    """Return the text with a line lost, repeated or moved, or the whole cut short or sent twice."""
    lines = data.splitlines(keepends=True) or [b""]
    taken = lines.pop(random.choice([0, -1, random.randrange(len(lines))]))
    for _ in range(random.randrange(3)):
        lines.insert(random.randint(0, len(lines)), taken)
    return random.choice([*[b"".join(lines)] * 3, data[: random.randint(0, len(data))], data * 2, taken])


def damaged_text(
    random: Random, feed: dict, rows: list[Row], pieces: list[bytes], tokens: list[bytes] = TOKENS
) -> Case:
    """Return a text that is sound, damaged in one record, or damaged anywhere.

    `pieces` are what precedes the records, then each record and what follows it.
    """
    damage = random.choices(["none", "record", "bytes", "lines"], [25, 35, 28, 12])[0]
    if damage == "record" and len(rows) > 2:
        place = random.randrange(1, len(rows))
        pieces = [
            *pieces[: 2 * place + 1],
            mutated(random, pieces[2 * place + 1], tokens),
            *pieces[2 * place + 2 :],
        ]
        return Case(b"".join(pieces), feed, rows[:place] + rows[place + 1 :], damage=damage)
    if damage == "none":
        return Case(b"".join(pieces), feed, rows, len(rows))
    if damage == "lines":
        return Case(with_lines_moved(random, b"".join(pieces)), feed, damage=damage)
    return Case(mutated(random, b"".join(pieces), tokens), feed, damage="bytes")


def interleaved(top: str, records: list[str], between: list[str], bottom: str) -> list[bytes]:
    """Return the `pieces` for `damaged_text`."""
    gaps = [*between[: len(records) - 1], bottom]
    return [
        piece.encode() for piece in (top, *(one for pair in zip(records, gaps, strict=True) for one in pair))
    ]


def saved(random: Random, case: Case) -> Case:
    """Return a case of UTF-8 text in some encoding, and now and then compressed."""
    encoding = random.choice([*["utf-8"] * 5, "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
    try:
        content = case.content.decode().encode(encoding)
    except UnicodeError:
        content, encoding = case.content, "utf-8"
    if random.random() < 0.6:
        case.feed["read"]["encoding"] = encoding
    return replace(case, content=gzip.compress(content, mtime=0) if random.random() < 0.03 else content)


def loosened(random: Random, case: Case) -> Case:
    """Return a case of unknown rows, now and then under a contract that declares less, or reads otherwise."""
    if case.rows or case.must_be_held or "header" in case.feed["read"] or random.random() < 0.6:
        return case
    read = [{"header_row": 2}, {"header_row": [1, 2]}, {"comment": "#"}, {"only": "[1-5]"}, {"totals": True}]
    case.feed["read"] |= random.choice([*read, {"decimal": ","}, {"nulls": [""]}, {}, {}])
    if case.feed["read"].get("format") != "fixed" and "control" not in case.feed and random.random() < 0.6:
        case.feed["columns"] = {}
    return case
