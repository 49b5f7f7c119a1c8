"""One input of the fuzzer, and the random table that it is written from."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

TYPES = {"id": "int", "note": "text", "fee": "decimal(18,2)", "day": "date", "at": "timestamp", "ok": "bool"}
WORDS = ["Ann", "Bo Li", "Köln", "café", "x", "007", "NA", "1.50", "O'Neil", "a&b", "<b>", "#1", "50%", "€5"]
SIGNS = [
    ",",
    ";",
    "|",
    "\t",
    '"',
    '""',
    "\n",
    "\\",
    '\\"',
    "{",
    "]",
    ":",
    " ",
    "日本",
    "😀",
    "\u2028",
    "\x85",
]

Row = dict[str, object]


@dataclass
class Case:
    content: bytes
    feed: dict
    """Its contract, as `lakegate.yaml` has it."""
    rows: list[Row] = field(default_factory=list)
    """The undamaged records. Unless the file is held, each is published as it is here, or is quarantined."""
    records: int | None = None
    """How many records it has, if that is known."""
    invalid: list[int] = field(default_factory=list)
    """The ids of the records that may not be published."""
    must_be_held: bool = False
    sidecar: bytes | None = None
    damage: str = "none"


def random_table(random: Random, signs: list[str] = SIGNS) -> tuple[dict[str, str], list[Row]]:
    """Return some columns, and rows with distinct ids. The first row settles day order and decimal mark."""
    names = ["id", *random.sample(list(TYPES)[1:], random.choice([1, 2, 2, 3, 5]))]
    random.shuffle(names)
    pieces = WORDS + random.sample(signs, min(len(signs), random.choice([0, 0, 1, 3, 9])))
    count = random.choices([1, 2, 4, 9, 40, 150, 1500], [5, 10, 30, 30, 15, 8, 2])[0]
    ids, gaps = random.sample(range(1_000_000, 10_000_000), count), random.choice([0, 0.2])
    rows = [
        {name: None if place and random.random() < gaps else _value(random, name, pieces) for name in names}
        | {"id": ids[place]}
        for place in range(count)
    ]
    telling = {"day": date(2026, 3, 25), "at": datetime(2026, 3, 25, 13, 5, 9)}
    rows[0] |= {name: value for name, value in telling.items() if name in names}
    return {name: TYPES[name] for name in names}, rows


def _value(random: Random, name: str, pieces: list[str]) -> object:
    moment = datetime(1950, 1, 1) + timedelta(seconds=random.randrange(3 * 10**9))
    if name == "note":
        return "".join([*random.choices(pieces, k=random.randrange(4)), random.choice(WORDS)]).strip()
    if name == "fee":
        return Decimal(random.randint(-(size := 10 ** random.choice([2, 5, 9, 12])), size)).scaleb(-2)
    return {"day": moment.date(), "at": moment, "ok": random.random() < 0.5}.get(name)


def random_header(random: Random, names: list[str]) -> list[str]:
    return list(map(random.choice([str, str, str.upper, str.title]), names))


class Spelling:
    """One sender's way of writing values as text."""

    def __init__(self, random: Random) -> None:
        self._marks = str.maketrans(",.", random.choice([",.", ",.", ".,", " ,", "'."]))
        self._grouping = random.choice(["", "", ","])
        self._day = random.choice(["%Y-%m-%d", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"])
        self._clock = random.choice([" %H:%M:%S", " %I:%M:%S %p"])
        self._truths = random.choice([("false", "true"), ("N", "Y"), ("0", "1")])

    def __call__(self, value: object) -> str:
        if isinstance(value, bool):
            return self._truths[value]
        if isinstance(value, Decimal):
            return format(value, f"{self._grouping}f").translate(self._marks)
        if isinstance(value, date):
            return value.strftime(self._day + self._clock * isinstance(value, datetime))
        return "" if value is None else str(value)
