"""A sheet's errors, display formats and size are found however its XML is spelled."""

import re

import pytest
from handwritten import xlsx

from lakegate.readers import source

COLUMNS = {"id": "int", "note": "text"}
SPELLINGS = {
    "as Excel does": bytes,
    "single quotes": lambda xml: xml.replace(b'"', b"'"),
    "no addresses": lambda xml: re.sub(rb' r="[A-Z]+\d+"', b"", xml),
    "lower case": lambda xml: re.sub(rb' r="[A-Z]+', lambda address: address[0].lower(), xml),
    "address last": lambda xml: re.sub(rb'<c( r="\w+")([^>]*)>', rb"<c\2\1>", xml),
    "indented": lambda xml: xml.replace(b"><", b">\n <"),
    "prefixed": lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
}
ERROR = b'<row r="2"><c r="A2"><v>1</v></c><c r="B2" t="e"><f>1/0</f><v>#DIV/0!</v></c></row>'
POSTCODE = b'<row r="3"><c r="A3"><v>2</v></c><c r="B3" s="1"><v>501</v></c></row>'
STYLES = b'<numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>'
STYLES += b'<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs>'
SHARED = b'<row><c><v>1</v></c><c t="s"><v>1</v></c></row>'


def far_off(row, column=b"Z"):
    return b'<row r="%d"><c r="%b%d"><v>1</v></c></row>' % (row, column, row)


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
def test_an_error_is_no_null_and_zeros_are_kept(gate, respell):
    content = xlsx(ERROR + POSTCODE, respell=respell, styles=STYLES, book=b'<workbookPr date1904="1"/>')
    outcome = gate(content, COLUMNS, read={"leading_zeros": "keep"})
    assert outcome.rows == [("1", "#DIV/0!"), ("2", "00501")]
    assert outcome.findings.detected["epoch"] == 1904


def test_a_published_file_keeps_the_null_that_it_was_read_with(gate):
    content = xlsx(ERROR, respell=SPELLINGS["indented"])
    assert gate(content, COLUMNS, recorded={"format": "xlsx", "rules": 2}).rows == [("1", None)]


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_far_off_cell_is_refused_before_the_sheet_is_laid_out(gate, respell):
    assert "limits.sheet_cells" in gate(xlsx(far_off(4 * 10**10), respell=respell)).holds["readable"]


def test_a_stray_cell_may_not_make_a_small_file_take_gigabytes(gate):
    assert "reaches row 1,048,576 and column 26" in gate(xlsx(far_off(1_048_576))).holds["readable"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (xlsx(ERROR, respell=lambda xml: xml.replace(b"sheet1.xml", b"2.xml")), "`S`, but lacks it"),
        (xlsx(ERROR, respell=lambda xml: re.sub(b"<sheet .*?>", b"", xml)), "has no sheet"),
        (xlsx(ERROR, respell=lambda xml: re.sub(b"(<sheet .*?>)", rb"\1\1", xml)), "`S` twice"),
        (xlsx(POSTCODE * 2), "row 3 has two cells in one place"),
        (
            xlsx(b'<row><c s="0"><v>1e15</v></c></row>', styles=b'<cellXfs><xf numFmtId="46"/></cellXfs>'),
            "row 2 has a number that is formatted as a time",
        ),
    ],
    ids=["sheet absent", "no sheet", "sheet twice", "row twice", "endless duration"],
)
def test_a_damaged_workbook_is_held_with_its_cause(gate, content, words):
    assert words in gate(content).holds["readable"]


@pytest.mark.parametrize("index", [b"x", b"-1", b"1.0", b"9" * 30, b"<![CDATA[1]]>"])
@pytest.mark.parametrize("spelling", ["as Excel does", "single quotes", "prefixed"])
def test_a_garbled_link_to_a_shared_string_gives_no_other_string(gate, index, spelling):
    rows = b'<row><c><v>1</v></c><c t="s"><v>%b</v></c></row>' % index
    content = xlsx(rows, b"<si><t>zero</t></si><si><t>one</t></si>", respell=SPELLINGS[spelling])
    assert "a cell of `S` has lost its text" in gate(content, COLUMNS).holds["readable"]


def test_an_s_in_a_formula_is_no_link_to_a_shared_string(gate):
    rows = b'<row><c><v>2</v></c><c t="str"><f>"day"&amp;IF(A2=1,"","s")</f><v>days</v></c></row>'
    assert gate(xlsx(rows), COLUMNS).rows == [("2", "days")]


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("formula", [b"", b"<f>C2-D2</f>", b'<f t="shared" si="0"/>'])
def test_a_negative_formatted_as_a_time_is_its_number_however_it_is_spelled(gate, respell, formula):
    rows = b'<row r="2"><c r="A2"><v>1</v></c><c r="B2" s="1">%b<v>-0.25</v></c></row>' % formula
    content = xlsx(rows, respell=respell, styles=b'<cellXfs><xf/><xf numFmtId="21"/></cellXfs>')
    assert gate(content, COLUMNS).rows == [("1", "-0.25")]
    assert gate(content, COLUMNS, recorded={"format": "xlsx", "rules": 3}).rows == [("1", "18:00:00")]


def test_an_empty_cell_in_the_place_of_another_does_no_harm(gate):
    assert gate(xlsx(b'<row r="2"><c r="A3"><v></v></c></row>' + POSTCODE), COLUMNS).rows == [("2", "501")]


def test_text_in_an_unusual_place_is_no_null(gate):
    cells = [b't="inlineStr"><v>a&amp;b</v>', b't="str"><v><![CDATA[a&b]]></v>']
    cells += [b't="inlineStr"><is><t><![CDATA[a&b]]></t></is>']
    content = xlsx(b"".join(b"<row><c><v>1</v></c><c %b</c></row>" % cell for cell in cells))
    assert gate(content, COLUMNS).rows == [("1", "a&b")] * 3


@pytest.mark.parametrize(
    "parts",
    [
        {"rows": SHARED, "strings": b"<si/><si><t>%b</t></si>" % (b"x" * 2_200_000)},
        {"rows": b'<row><c t="str"><v>%b</v></c></row>' % (b"x" * 2_200_000)},
    ],
    ids=["shared", "inline"],
)
def test_a_long_string_counts_toward_record_size(gate, parts):
    assert "limits.record_size" in gate(xlsx(**parts), limits={"record_size": 1000}).holds["readable"]


def test_empty_rows_are_not_one_long_row(gate):
    content = xlsx(ERROR + b'<row s="0" customFormat="1" ht="%b"/>' % (b"0" * 999) * 2500)
    assert gate(content, COLUMNS, limits={"record_size": 2000}).gated.accepted == 1


def test_a_shared_string_counts_once_for_each_cell_that_uses_it(gate, monkeypatch):
    monkeypatch.setattr(source, "_HARMLESS_SIZE", 1_000_000)
    strings = b"<si/><si><t>%b</t></si>" % (b"x" * 30_000)
    assert "limits.compression_ratio" in gate(xlsx(SHARED * 100, strings)).holds["readable"]
    assert gate(xlsx(SHARED * 2, strings), COLUMNS).gated.accepted == 2
