"""Text with no header or several header rows, with comments, and with records of several types."""

import pytest

from lakegate.readers import text

ITEMS = {"id": "int", "name": "text", "qty": "int"}
ROWS = [("1", "nut", "5"), ("2", "bolt", "12")]
HEADERLESS = {"header": False}
SAVINGS = {
    "plain": lambda content: content,
    "windows": lambda content: content.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda content: content.replace("\n", "\r"),
    "unicode text": lambda content: content.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda content: content.replace(",", ";").rstrip(),
}
LAYOUTS = {
    "no header": ("1,nut,5\n\n2,bolt,12\n", HEADERLESS, [1, 3]),
    "no header, clean": ("1,nut,5\n2,bolt,12\n", HEADERLESS, [1, 2]),
    "no header, spare fields": ("1,nut,5,,\n2,bolt,12,,\n", HEADERLESS, [1, 2]),
    "comments": ('// a,"b\nid,name,qty\n1,nut,5\n//3,pin,1\n2,bolt,12\n//\n', {"comment": "//"}, [3, 5]),
    "many comments": ("# a,b,c\n" * 300 + "id,name,qty\n1,nut,5\n2,bolt,12\n", {"comment": "#"}, [302, 303]),
    "a quoted comment": ('"# a, b",,\n1,nut,5\n2,bolt,12\n', {"comment": "#", **HEADERLESS}, [2, 3]),
    "a header in a comment": (
        "#x\n# id,name,qty\n1,nut,5\n2,bolt,12\n",
        {"comment": "#", "header_row": 2},
        [3, 4],
    ),
    "record types": ('H,x\n"1","nut","5"\nN,a,b\n2,bolt,12\nT,2\n', {"only": r"^\d", **HEADERLESS}, [2, 4]),
    "types below a header": ("H,a,b\nid,name,qty\n1,nut,5\nN,a,b\n2,bolt,12\n", {"only": r"^\d"}, [3, 5]),
    "two header rows": ("Stock\nI,Na,\nd,me,Qty\n1,nut,5\n2,bolt,12\n", {"header_row": [2, 3]}, [4, 5]),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_records_and_their_lines_however_it_is_saved(gate, layout, saving):
    content, read, lines = LAYOUTS[layout]
    columns = ITEMS | {"qty": {"type": "int", "aliases": ["Na Qty"]}}
    outcome = gate(SAVINGS[saving](content), columns, read=read, max_quarantine="0%")
    assert (outcome.rows, outcome.holds) == (ROWS, {})
    assert [row["_line"] for row in outcome.raw] == lines


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_replay_keeps_the_layout_once_its_settings_are_gone(gate, layout):
    content, read, _ = LAYOUTS[layout]
    columns = ITEMS | {"qty": {"type": "int", "aliases": ["Na Qty"]}}
    detected = gate(content, columns, read=read).findings.detected
    replay = gate(content, columns, recorded=detected)
    assert (replay.rows, replay.findings.detected) == (ROWS, detected)


def test_the_lines_left_out_are_counted(gate):
    read = {"comment": "#", "only": "^D", **HEADERLESS}
    detected = gate(
        "#a\nH\n\nD,1\n#b\nD,2\nN,x\nT\n", {"tag": "text", "n": "int"}, read=read
    ).findings.detected
    assert (detected["comments"], detected["other_lines"]) == (2, 3)


@pytest.mark.parametrize("size", [9, 20, 1 << 20])
def test_the_lines_of_a_quoted_value_go_with_their_record(gate, monkeypatch, size):
    monkeypatch.setattr(text, "CHUNK", size)
    content = 'D,5" nail\nN,x\nD,"a\n#b\nN c"\nN,"d\nD,e\n"\n# it is "open\nD,"f"\n'
    read = {"comment": "#", "only": "^D", "delimiter": ",", **HEADERLESS}
    outcome = gate(content, {"tag": "text", "note": "text"}, read=read, max_quarantine="0%")
    assert ([note for _, note in outcome.rows], outcome.holds) == (['5" nail', "a\n#b\nN c", "f"], {})


def test_json_lines_can_have_comments_and_other_records(gate):
    content = '# export\n{"type": "a", "n": 1}\n{"type": "b", "n": 2}\n'
    outcome = gate(content, {"n": "int"}, read={"comment": "#", "only": '"type": "b"'})
    assert outcome.raw == [{"type": "b", "n": "2", "_line": 3}]


def test_a_file_with_none_of_the_feeds_lines_has_no_records(gate):
    assert "no records" in gate("H,1\nT,0\n", ITEMS, read={"only": "^D", **HEADERLESS}).holds["empty"]


def test_a_label_heads_the_columns_beside_it(gate):
    content = "Shop,Spring,,Autumn,\n,Units,Returns,Units,Returns\nA,1,2,3,4\n"
    assert list(gate(content, read={"header_row": [1, 2]}).raw[0])[:-1] == [
        "Shop",
        "Spring Units",
        "Spring Returns",
        "Autumn Units",
        "Autumn Returns",
    ]
    assert "read.header_row" in gate(content, read={"header_row": [3, 4]}).holds["readable"]


def test_a_header_where_none_is_expected_holds_the_file(gate):
    columns = {"first": "text", "last": "text"}
    assert "`read.header: false`" in gate("Last,First\nLee,Ann\n", columns, read=HEADERLESS).holds["schema"]


def test_with_no_header_the_number_of_fields_settles_the_delimiter(gate):
    columns = {"name": "text", "low": "float", "high": "float"}
    assert gate("a;1,5;2,5\n", columns, read=HEADERLESS).rows == [("a", "1.5", "2.5")]
    assert "`read.delimiter`" in gate("a,b;c,d;e\n", columns, read=HEADERLESS).holds["readable"]
    assert "has 4 fields, not 3" in gate("a;1;2;3\n", columns, read=HEADERLESS).reasons[1][0]


def test_a_column_added_later_is_absent_from_a_published_file_with_no_header(gate):
    detected = gate("1,nut,5\n", ITEMS, read=HEADERLESS).findings.detected
    replay = gate("1,nut,5\n", ITEMS | {"kg": "float"}, read=HEADERLESS, recorded=detected)
    assert replay.rows == [("1", "nut", "5", None)]


def test_stray_quotes_in_another_record_type_swallow_no_record(gate):
    content, columns = 'O,1\nL,"5 inch\nO,2\nL,7 inch"\nO,3\n', {"kind": "text", "id": "int"}
    read = {"header": False, "only": "^O,"}
    assert "read.multiline" in gate(content, columns, read=read).holds["readable"]
    assert gate(content, columns, read=read | {"multiline": False}).gated.accepted == 3
