"""Fixed-width text, packed or spaced, with headers, rules and other record types."""

from random import Random

from benchmarks.fuzz.cases import Case, Row, Spelling, random_header, random_table
from benchmarks.fuzz.mutations import damaged_text, interleaved, loosened, saved

SIGNS = [",", ";", "|", '"', "\\", " ", "---", "日本", "😀", "\u2028", "\x85"]


class Layout:
    def __init__(self, random: Random, columns: dict[str, str], rows: list[Row], tag: str = "") -> None:
        self._spelling, self._tag = Spelling(random), tag
        self._gap, self._is_trimmed = random.choice(["", " ", "  ", " | "]), random.random() < 0.4
        self._widths, self._aligners, self.columns = [], [], {}
        first = len(tag) + 1
        for name, kind in columns.items():
            texts = [name, *(self._spelling(row[name]) for row in rows)]
            width = max(map(len, texts)) + random.choice([0, 0, 1, 4])
            self.columns[name] = {"type": kind, "at": f"{first}-{first + width - 1}"}
            self._widths.append(width)
            self._aligners.append(random.choice([str.ljust, str.rjust]))
            first += width + len(self._gap)

    def line(self, values: list[object]) -> str:
        cells = zip(self._aligners, map(self._spelling, values), self._widths, strict=True)
        line = self._tag + self._gap.join(align(text, width) for align, text, width in cells)
        return line.rstrip(" ") if self._is_trimmed else line


def case(random: Random) -> Case:
    columns, rows = random_table(random, SIGNS)
    end, tag = random.choice(["\n", "\r\n", "\r"]), random.choice(["", "", "D"])
    layout, read, top = Layout(random, columns, rows, tag), {"format": "fixed"}, []
    gaps = [end] * 12 + random.choice([[], [end * 2], [end + "\f"], [f"{end}-----+----{end}"]])
    if tag:
        read["only"] = "^\f?D"
        gaps.append(f"{end}X another type{end}")
    if random.random() < 0.4:
        top = [*random.choice([[], ["A report", ""]]), layout.line(random_header(random, list(columns)))]
        read["header_row"] = len(top)
        top += random.choice([[], ["=" * 20]])
    pieces = interleaved(
        end.join([*top, ""]),
        [layout.line(list(row.values())) for row in rows],
        random.choices(gaps, k=len(rows)),
        random.choice([end, end, "", end * 3, end + "\x1a"]),
    )
    feed = {"columns": layout.columns, "read": read}
    return loosened(random, saved(random, damaged_text(random, feed, rows, pieces)))
