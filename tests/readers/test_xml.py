"""XML."""

import pytest

ITEMS = {"id": "int", "name": "text"}
PLAIN = "<stock>\n<item id='1'><name>écrou</name></item>\n<item id='x'>\n<name>bolt</name></item>\n</stock>"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        ('<?xml version="1.0" encoding="UTF-16"?>' + PLAIN).encode("utf-16"),
        '<?xml version="1.0" encoding="utf-16"?>' + PLAIN,
        ('<?xml version="1.0" encoding="ISO-8859-2"?>' + PLAIN).encode("iso-8859-2"),
        '<!DOCTYPE stock SYSTEM "absent.dtd" [<!ATTLIST item extra CDATA "default">]>' + PLAIN + "\x1a",
        PLAIN.replace("<item", "<s:item xmlns:s='urn:s'").replace("</item", "</s:item"),
        PLAIN.replace("écrou", "<![CDATA[é]]><!-- a -->cro&#117;"),
        PLAIN.replace("<stock>", "<stock><made by='x'/><items>").replace("</stock>", "</items></stock>"),
    ],
)
@pytest.mark.parametrize("read", [{}, {"records": "item"}])
def test_however_it_is_saved_it_gives_the_same_records(gate, content, read):
    outcome = gate(content, ITEMS, read=read)
    assert (outcome.rows, list(outcome.reasons), "encoding" in outcome.results) == (
        [("1", "écrou")],
        [3],
        False,
    )
    assert outcome.raw == [{"id": "1", "name": "écrou", "_line": 2}, {"id": "x", "name": "bolt", "_line": 3}]
    assert gate(content, None, recorded=outcome.findings.detected).gated.received == 2


def test_attributes_children_and_text_all_have_a_column(gate):
    content = """<r xmlns:xsi="i"><o id="7" a:k="1" b:k="2"><id>7</id>
        <price cur="EUR">5</price><none xsi:nil="true"/>
        <to><town zip="0150">Oslo</town></to><tag>a</tag><tag n="1">b</tag>
        <note>very <b>big</b> box</note></o></r>"""
    columns = {"id": "int", "price": "int", "cur": {"aliases": ["price.cur"]}, "none": "int", "a_k": "int"}
    columns |= {"zip": {"aliases": ["to.town.zip"]}, "tag": "json", "note": "text"}
    outcome = gate(content, columns, read={"records": "o"}, new_columns="ignore")
    assert outcome.rows == [
        ("7", "5", "EUR", None, "1", "0150", '["a",{"n":"1","#text":"b"}]', "very big box")
    ]


def test_a_path_tells_apart_elements_of_one_name(gate):
    content = "<c><c day='1'><c cur='USD'>1.1</c><c cur='JPY'>160</c></c></c>"
    assert gate(content, {"cur": "text", "c": "float"}).rows == [("USD", "1.1"), ("JPY", "160.0")]


@pytest.mark.parametrize(
    ("content", "read", "words"),
    [
        (PLAIN[:-3], {}, "cut short at line 5"),
        ("<!DOCTYPE r [<!ENTITY a 'aaaa'>]><r><i id='1'>&a;</i></r>", {}, "entity"),
        ("<!DOCTYPE r SYSTEM 'r.dtd'><r><i id='1' name='&a;'/></r>", {}, "undefined entity"),
        (PLAIN, {"records": "Item"}, "no element `Item`, but has `item`"),
        ("<r><a id='1'/><a id='2'/><b id='3'/><b id='4'/></r>", {}, "could be `a`, `b`"),
        ("<r><sale id='1' name='a'/><refund id='2'/></r>", {}, "could be `sale`, `refund`"),
        ("<error><code>500</code></error>", {"records": "item"}, "but has `error`"),
        ("<r>" + "<a>" * 200 + "</a>" * 200 + "</r>", {}, "json_depth"),
        ("<r><i id='1'>" + "<n>x</n>" * 99_999 + "</i></r>", {}, "record_size"),
        ("<?xml version='1.0'?><r a='" + "x" * 999_999, {}, "record_size"),
        ("<?xml version='1.0' encoding='klingon'?><r/>", {}, "read.encoding"),
        ("<?xml version='1.0'?><Workbook><Worksheet/></Workbook>", {}, "office file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_read_is_held_with_its_cause(gate, content, read, words):
    assert words in gate(content, ITEMS, read=read, limits={"record_size": 100_000}).holds["readable"]


def test_an_alias_into_a_repeated_element_holds_rather_than_give_null(gate):
    content = "<r><o><l><sku>a</sku></l></o><o><l><sku>b</sku></l><l><sku>c</sku></l></o></r>"
    outcome = gate(content, {"sku": {"aliases": ["l.sku"]}}, read={"records": "o"})
    assert "within `l`, of which a record has several" in outcome.holds["schema"]


@pytest.mark.parametrize("read", [{}, {"records": "item"}])
def test_a_list_of_no_records_is_an_empty_delivery(gate, read):
    assert gate("<?xml version='1.0'?><stock/>", ITEMS, read=read, allow_empty=True).holds == {}


def test_a_header_in_angle_brackets_is_no_xml(gate):
    assert gate("<ID>\t<NAME>\n1\tnut\n", ITEMS).rows == [("1", "nut")]
