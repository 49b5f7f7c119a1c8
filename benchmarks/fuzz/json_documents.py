"""JSON as lines, arrays, indented objects and wrappers."""

import json
from decimal import Decimal
from random import Random

from benchmarks.fuzz.cases import Case, Row, random_header, random_table
from benchmarks.fuzz.mutations import TOKENS, damaged_text, interleaved, loosened, saved

_TOKENS = [
    *TOKENS,
    *(b"\\ud800", b"\\u0000", b"\\u", b"\\n", b"{}", b"[]", b"[[", b'{"a":', b"},{", b"}{", b"][", b"true"),
    *(
        b'"id":1,',
        b'"":1,',
        b'"ID":2,',
        b'"a/b~":1,',
        b'"*":1,',
        b'"\\u0000":1,',
        b'"\\ud800":1,',
        b'"0":[],',
    ),
    *(b'"data":[],', b'"data":[{"id":1}],', b'"x":{"y":[{"id":1}]},', b"Infinity", b"/*c*/", b"1.0e+2"),
]


class _Writer:
    def __init__(self, random: Random, names: list[str], line_end: str) -> None:
        self._random, self._keys = random, dict(zip(names, random_header(random, names), strict=True))
        self._is_ascii, self._quotes_numbers = random.random() < 0.5, random.random() < 0.2
        self._colon, self._indent = random.choice([":", ": ", " : "]), line_end and line_end + "  "
        self._extras = random.choice([[], [], ['"tags":[1.10,{"a":"]}"}]', '"more":{"id":0,"b":null}']])
        self.nests_note = "note" in names and random.random() < 0.2

    def record(self, row: Row) -> str:
        random = self._random
        members = [
            self._member(name, value)
            for name, value in row.items()
            if value is not None or random.random() < 0.5
        ]
        members += random.sample(self._extras, random.randint(0, len(self._extras)))
        random.shuffle(members)
        return "{" + self._indent + f",{self._indent}".join(members) + self._indent.rstrip(" ") + "}"

    def _member(self, name: str, value: object) -> str:
        is_number = isinstance(value, Decimal) and not self._quotes_numbers
        text = str(value) if is_number else json.dumps(value, default=str, ensure_ascii=self._is_ascii)
        if name == "note" and self.nests_note:
            return f'"about"{self._colon}{{"text":{text},"size":1.50}}'
        return f'"{self._keys[name]}"{self._colon}{text}'


def case(random: Random) -> Case:
    columns, rows = random_table(random)
    end, read = random.choice(["\n", "\n", "\r\n"]), {}
    layout = random.choice(["lines", "objects", "array", "array", "wrapper", "wrapper", "path"])
    is_indented = layout == "objects" or (layout != "lines" and random.random() < 0.5)
    writer = _Writer(random, list(columns), end * is_indented)
    gap = end if is_indented or layout == "lines" else random.choice(["", " ", end])
    before, after = random.choice([("", ""), ('"count":2,', ""), ('"links":["a"],', ',"page":{"next":null}')])
    top, bottom = {
        "array": (f"[{gap}", f"{gap}]"),
        "wrapper": (f'{{{gap}{before}"data":[{gap}', f"{gap}]{after}{gap}}}"),
        "path": (f'{{"body":{{{before}"data":[{gap}', f"{gap}]{after}}}}}"),
    }.get(layout, ("", ""))
    if layout == "path" or (layout == "wrapper" and random.random() < 0.3):
        read["records"] = "body.data" if layout == "path" else "data"
    if random.random() < 0.2:
        read["format"] = "jsonl" if layout == "lines" else "json"
    between = ["," * bool(top) + gap] * len(rows)
    pieces = interleaved(top, list(map(writer.record, rows)), between, bottom + random.choice(["", end]))
    nested = {"note": {"type": "text", "aliases": ["about.text"]}} if writer.nests_note else {}
    feed = {"columns": columns | nested, "read": read}
    if top and random.random() < 0.08:
        whole = b"".join(pieces).rstrip()
        return Case(
            whole[: random.randrange(len(whole))], feed, invalid=[row["id"] for row in rows], damage="cut"
        )
    return loosened(random, saved(random, damaged_text(random, feed, rows, pieces, _TOKENS)))
