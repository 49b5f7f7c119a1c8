"""Files whose first line, last line or sidecar states their figures."""

import hashlib
import json
from dataclasses import replace
from datetime import date
from decimal import Decimal
from random import Random

from benchmarks.fuzz.cases import Case, Row, random_table
from benchmarks.fuzz.delimited import Dialect
from benchmarks.fuzz.fixed_width import SIGNS, Layout
from benchmarks.fuzz.mutations import damaged_text, interleaved, loosened, mutated, saved

_TOTALS = {"id": "sum(id)", "fee": "sum(fee)", "day": "max(day)", "at": 'min("at")', "ok": "bool_or(ok)"}


def case(random: Random) -> Case:
    columns, rows = random_table(random, SIGNS)
    feed, header, records = _records(random, columns, rows)
    end, figures = random.choice(["\n", "\r\n", "\r"]), _figures(random, rows)
    place = random.choice(["first_line", "last_line", "last_line", "sidecar"])
    damage = random.choices(["any", "lost", "repeated", "figure", "line"], [50, 10, 10, 15, 15])[0]
    if damage == "figure":
        name = random.choice([name for name in figures if name in ("rows", "id", "fee")])
        figures[name] = figures[name].replace(digit := _digit(figures[name]), str((int(digit) + 1) % 10))
    elif damage in ("lost", "repeated"):
        records += [records.pop(random.randrange(len(records)))] * (2 if damage == "repeated" else 0)
    pattern = "CTL" + "".join(f"/(?P<{name}>[^/]*)" for name in figures) + "/"
    line = "/".join(["CTL", *figures.values(), ""])
    line = random.choice([line, line, f"{line}  ", f"{line},,,", f'"{line}"']).encode()
    line = mutated(random, line) if damage == "line" else line
    feed["control"] = {"totals": {name: _TOTALS[name] for name in figures if name != "rows"}}
    pieces = interleaved(end.join([*header, ""]), records or [""], [end] * len(records), end)
    if place == "first_line":
        pieces[0] = line + end.encode() + pieces[0]
    elif place == "last_line":
        pieces[-1] += line + random.choice(["", end, end * 2, end + "\x1a"]).encode()
    if damage == "any":
        made = saved(random, damaged_text(random, feed, rows, pieces))
    else:
        made = Case(b"".join(pieces), feed, must_be_held=damage != "line", damage=damage)
    if place != "sidecar":
        feed["control"][place] = pattern
        return loosened(random, made)
    feed["control"]["sidecar"] = {"suffix": ".ctl", "pattern": pattern + r"[^#]*#(?P<md5>\w+) (?P<bytes>\S+)"}
    digest = hashlib.md5(made.content, usedforsecurity=False).hexdigest()
    return replace(made, sidecar=line + f"{end}#{digest} {len(made.content)}{end}".encode())


def _records(random: Random, columns: dict[str, str], rows: list[Row]) -> tuple[dict, list[str], list[str]]:
    """Return the feed, the header if there is one, and the records, in some format that has lines."""
    kind = random.choice(["csv", "csv", "headerless", "fixed", "jsonl"])
    if kind == "jsonl":
        return {"columns": columns, "read": {}}, [], [json.dumps(row, default=str) for row in rows]
    writer = Layout(random, columns, rows) if kind == "fixed" else Dialect(random)
    records = [writer.line(list(row.values())) for row in rows]
    if kind == "fixed":
        return {"columns": writer.columns, "read": {"format": "fixed"}}, [], records
    read = {"delimiter": writer.delimiter} | ({"header": False} if kind == "headerless" else {})
    return {"columns": columns, "read": read}, [writer.line(list(columns))] * (kind == "csv"), records


def _figures(random: Random, rows: list[Row]) -> dict[str, str]:
    figures = {"rows": str(len(rows)).zfill(random.choice([1, 7]))}
    for name in (name for name in rows[0] if name in _TOTALS and random.random() < 0.6):
        values = [row[name] for row in rows if row[name] is not None]
        figure = {"day": max, "at": min, "ok": any}.get(name, sum)(values)
        text = str(figure)
        if isinstance(figure, Decimal):
            text = random.choice([text, text.replace(".", ","), f"{abs(figure):015}{'-' * (figure < 0)}"])
        figures[name] = random.choice([text, text.replace("-", "")]) if type(figure) is date else text
    return figures


def _digit(text: str) -> str:
    return next(filter(str.isdigit, reversed(text)))
