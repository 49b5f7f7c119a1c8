import io
import re
import zipfile

import pytest
from gating import with_formulas, zipped

COLUMNS = {"id": "int", "v": "text"}


def with_cells(cells, rewrite=lambda xml: xml, flag=b"", **parts):
    """A workbook whose column `v` has these cells, each given as the XML that follows its address."""
    with zipfile.ZipFile(
        io.BytesIO(with_formulas([["id", "v"], *([n, -1] for n in range(len(cells)))]))
    ) as book:
        parts |= {name: book.read(name) for name in book.namelist()}
    remaining, sheet = iter(cells), "xl/worksheets/sheet1.xml"
    parts[sheet] = rewrite(re.sub("><v>-1</v>", lambda _: next(remaining), parts[sheet].decode()))
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b'fullCalcOnLoad="1"', flag)
    return zipped(parts)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda xml: xml,
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ],
    ids=["plain", "no addresses", "prefixed"],
)
def test_a_formula_without_a_result_is_quarantined_in_any_column(gate, rewrite):
    calculated = ["><f>1-1</f><v>0</v>", ' t="str"><f>""</f><v></v>', '><f t="shared" si="1"/><v>7</v>']
    missing = [
        "><f>A2</f>",
        ' t="str"><f>A2</f>',
        '><f t="shared" ref="B7:B8" si="0">A2</f><v/>',
        '><f t="shared" si="0"/><v></v>',
        '><f t="array" ref="B9:B10">A2:A3</f>\n<v />',
        ">",
    ]
    outcome = gate(with_cells([*calculated, *missing, "><v>5</v>"], rewrite), COLUMNS)
    assert outcome.rows == [("0", "0"), ("1", None), ("2", "7"), ("9", "5")]
    assert all("open the workbook in Excel and save it" in reason for [reason] in outcome.reasons.values())


@pytest.mark.parametrize("calc_mode", ["auto", "manual"])
def test_a_placeholder_zero_is_not_published(gate, calc_mode):
    rows = [["id", "v", "w"], [1, ("=A2*10",), 1], [2, 0, 1], [3, 3, ("{=A2:A3}", 1)], [4, 4]]
    outcome = gate(with_formulas(rows, calc_mode), {"id": "int", "v": "int", "w": "int"})
    assert outcome.rows == [("2", "0", "1"), ("3", "3", "1")]


def test_a_zero_among_results_is_read_and_a_column_that_is_not_taken_does_not_matter(gate):
    rows = [["id", "v", "other"], [1, ("=A2*10", 10), ("=A2",)], [0, ("=A3*10", 0), ("=A3",)]]
    outcome = gate(with_formulas(rows), COLUMNS, new_columns="ignore")
    assert outcome.rows == [("1", "10"), ("0", "0")]
    assert "result is 0 in row 3" in outcome.results["schema"].message and not outcome.holds
    calculated = with_cells(
        ["><f>1-1</f><v>0</v>"], flag=b'fullCalcOnLoad="1"', **{"xl/calcChain.xml": "<a/>"}
    )
    assert gate(calculated, COLUMNS).rows == [("0", "0")]
