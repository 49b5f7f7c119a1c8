"""CSV and its kin, in every dialect that the docs allow."""

from random import Random

from benchmarks.fuzz.cases import Case, Row, Spelling, random_header, random_table
from benchmarks.fuzz.mutations import damaged_text, interleaved, loosened, saved


class Dialect:
    def __init__(self, random: Random) -> None:
        self.delimiter = random.choice([*",,,,;;\t\t||^~", "||", "¦"])
        self.line_end = random.choice(["\n", "\n", "\r\n", "\r\n", "\r"])
        self._quotes_all, self._has_backslashes = random.random() < 0.3, random.random() < 0.1
        self._padding, self._trailing = random.choice(["", "", "", " "]), random.choice([0, 0, 0, 1, 3])
        self._spelling = Spelling(random)

    def line(self, values: list[object]) -> str:
        cells = [self._cell(self._spelling(value)) for value in values]
        return self.delimiter.join(cells + [""] * self._trailing)

    def _cell(self, text: str) -> str:
        if not (self._quotes_all or set(text) & set(f'"\r\n{self.delimiter}')):
            return self._padding + text
        if self._has_backslashes and "\\" not in text:
            return '"' + text.replace('"', '\\"') + '"'
        return '"' + text.replace('"', '""') + '"'


def case(random: Random) -> Case:
    columns, rows = random_table(random)
    dialect, read = Dialect(random), {}
    end, header = dialect.line_end, dialect.line(random_header(random, list(columns)))
    if dialect.delimiter in ("||", "¦") or random.random() < 0.2:
        read["delimiter"] = dialect.delimiter
    above = random.choice([[], [], [], [""], ["A report", ""], [f"sep={dialect.delimiter[0]}"]])
    gaps = [end] * 12 + random.choice(
        [[], [end * 2], [end + dialect.line([None] * len(columns)) + end], ["\n"]]
    )
    if random.random() < 0.1 and not _has_hash(rows):
        read["comment"] = "#"
        gaps.append(f"{end}# it's a \"note{end}")
    if random.random() < 0.15:
        read["header"], top = False, ""
    else:
        top = end.join([*above, header, ""])
    if random.random() < 0.1:
        read["multiline"] = True
    pieces = interleaved(
        top,
        [dialect.line(list(row.values())) for row in rows],
        random.choices(gaps, k=len(rows)),
        random.choice([end, end, "", end * 3, end + "\x1a"]),
    )
    feed = {"columns": columns, "read": read}
    return loosened(random, saved(random, damaged_text(random, feed, rows, pieces)))


def _has_hash(rows: list[Row]) -> bool:
    return any(str(row.get("note")).startswith("#") for row in rows)
