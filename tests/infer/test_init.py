"""`lakegate init`: what it drafts, and that the first run needs no edit."""

import json

import pytest
from gating import workbook
from projects import SHARED_DATA, cli, needs_shared_data
from thoroughness import thorough
from vendor_folders import write

import lakegate
from lakegate.infer.groups import group_files
from lakegate.project import load_project


def start(root, *paths):
    """Run `init`, then `run`; both must succeed with nothing quarantined for its type."""
    for arguments in (["init", *paths], ["run"]):
        said = cli("-C", root, *arguments)
        assert said.code == 0, said.text
    feeds = load_project(root).feeds
    for name in feeds:
        assert not query(root, f"from quarantine.{name} where _reasons::text like '%type:%'")
    return feeds


def query(root, sql):
    with lakegate.open(root).sql(sql) as rows:
        return rows.fetchall()


@pytest.mark.parametrize(
    ("names", "feeds"),
    [
        (["orders_1.csv", "orders_22.csv"], {"orders": ["orders_*.csv"]}),
        (["Sales Jan 2026.xlsx", "sales2.csv.gz"], {"sales": ["Sales *.xlsx", "sales*.csv.gz"]}),
        (["a_1.csv", "a_items_1.csv"], {"a": ["a_[0-9]*.csv"], "a_items": ["a_items_*.csv"]}),
        (
            ["a_1.xml", "b.avro", "c.ORC", "d_1.xml.gz"],
            {"a": ["a_*.xml"], "b": ["b.avro"], "c": ["c.ORC"], "d": ["d_*.xml.gz"]},
        ),
        (["hits/inbox/2026-03-01.json"], {"hits": ["hits/inbox/*.json"]}),
        (["2025/stock.csv", "2026/stock.csv"], {"stock": ["*/stock.csv"]}),
        (["b2b [x].csv", "README.md", "~$b.xlsx", "c.csv.part"], {"b2b_x": ["b2b [[]x].csv"]}),
    ],
)
def test_files_are_grouped_by_name(tmp_path, names, feeds):
    write(tmp_path, dict.fromkeys(names, "x"))
    assert {group.name: group.globs for group in group_files(tmp_path, [tmp_path])} == feeds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,city,note\nann,paris\nbob,rome\n", "2 malformed records"),
        ("# export\n,,,\n", "not even a header"),
    ],
)
def test_short_or_empty_rows_get_an_answer(tmp_path, content, words):
    write(tmp_path, {"a.csv": content})
    assert words in cli("-C", tmp_path, "init", tmp_path / "a.csv").text
    assert not any("allow_empty" in draft.read_text() for draft in tmp_path.glob("*.yaml"))


@pytest.mark.slow
def test_a_repeated_xml_element_drafts_no_setting_of_sheets(tmp_path):
    write(tmp_path, {"a_1.xml": "<r><o><n>1</n><t>x</t><t>y</t></o><o><n>9</n><t>z</t></o></r>"})
    write(tmp_path, {"a_2.xml": "<r><o><n>2</n><t>x</t><t>y</t></o><o><n>8</n><t>z</t></o></r>"})
    assert cli("-C", tmp_path, "init", tmp_path).code == 0
    feed = load_project(tmp_path).feeds["a"]
    assert (list(feed.columns), feed.read.leading_zeros) == (["n", "t"], None)


def test_types_come_from_every_row(tmp_path):
    columns = {
        "Order ID": ("1", "2", "int"),
        "Bin": ("12", "0042", "text"),
        "Total": ("10.5", "NA", "decimal(18,2)"),
        "Rate": ("1.25", "3.50", "decimal(18,2)"),
        "Kg": ("1", "2.125", "float"),
        "Count": ("5", "unread", "text"),
        "Huge": ("1", "9" * 25, "text"),
        "Paid?": ("Yes", "no", "bool"),
        "Placed": ("03/04/2026", "13/04/2026", "date"),
        "Vague": ("03/04/2026", "05/06/2026", "text"),
        "Due date": ("20260301", "20260302", "date"),
        "Seen": ("1/2/20 5:00 PM", "1/23/2020 17:00:05", "timestamp"),
        "Short": ("01-Mar-26", "2026-03-02", "date"),
        "Sent": ("2026-03-01T10:00:00Z", "2026-03-01T10:00:00+02:00", "timestamptz"),
        "Version": ("1.2.10", "1.13.20", "text"),
        "null": ("", "", "text"),
        "%": ("a", "b", "text"),
    }
    first, last, types = zip(*columns.values(), strict=True)
    write(tmp_path, {"a.csv": "\n".join(map(",".join, [columns, *[first] * 2100, last]))})
    feed = start(tmp_path, tmp_path / "a.csv")["a"]
    assert dict(zip(columns, (column.type for column in feed.columns.values()), strict=True)) == dict(
        zip(columns, types, strict=True)
    )
    assert query(tmp_path, "select distinct placed::text, seen::text from refined.a where order_id = 1") == [
        ("2026-04-03", "2020-01-02 17:00:00")
    ]


def test_one_files_evidence_settles_the_others(tmp_path):
    write(tmp_path, {"p_1.csv": "day;kg\n03.04.2026;1.234\n", "p_2.csv": "day;kg\n13.04.2026;2,5\n"})
    start(tmp_path, tmp_path)
    assert query(tmp_path, "select month(day), kg from refined.p order by day") == [(4, 1234), (4, 2.5)]


def test_a_changed_header_becomes_an_alias_but_a_new_column_does_not(tmp_path):
    old, new = "id,Town,Lat,q1\n1,Oslo,1.5,7\n", "id,Town Name,Latitude,q2,note\n2,Rome,2.5,8,x\n"
    write(tmp_path, {"t_9.csv": old, "t_10.csv": new})
    columns = start(tmp_path, tmp_path)["t"].columns
    assert {name: column.aliases for name, column in columns.items()} == {
        "id": (), "town_name": ("town",), "latitude": ("lat",), "q2": (), "note": (), "q1": (),
    }  # fmt: skip


def test_typed_formats(tmp_path):
    lines = '{"id": 1, "tags": ["a"], "price": 1.50}\n{"ID": 2, "tags": null, "price": 3}\n'
    sheets = workbook([["id", "fee"], [1, 0.1 + 0.2]], [["x", "y"], [1, 2]])
    write(tmp_path, {"e.jsonl": lines, "w.xlsx": sheets})
    feeds = start(tmp_path, tmp_path)
    assert [[column.type for column in feed.columns.values()] for feed in feeds.values()] == [
        ["int", "json", "decimal(18,2)"],
        ["int", "decimal(18,2)"],
    ]


def test_the_suggestions_work_when_they_are_uncommented(tmp_path):
    write(
        tmp_path,
        {
            f"m_2026-0{month}.csv": f"meter,month,order\nA,m{month},{month}\nB,m{month},{month}\n"
            for month in (1, 2)
        },
    )
    assert cli("-C", tmp_path, "init", tmp_path).code == 0
    path = tmp_path / "lakegate.yaml"
    path.write_text(path.read_text().replace("\n    # ", "\n    "))
    assert cli("-C", tmp_path, "run").code == 0
    feed = load_project(tmp_path).feeds["m"]
    assert (feed.key, feed.partition_by, len(feed.checks)) == (("meter", "month"), "month", 2)
    assert "_file" in feed.as_of


def test_only_snapshots_that_repeat_are_made_to_replace(tmp_path):
    lists = {"s_1.csv": "id\n1\n2\n", "s_2.csv": "id\n1\n2\n3\n", "s_3.csv": "id\n1\n2\n"}
    write(tmp_path, lists | {"o_1.csv": "id\n1\n2\n", "o_2.csv": "id\n3\n4\n", "o_3.csv": "id\n1\n2\n"})
    assert "o_3.csv repeats" in cli("-C", tmp_path, "init", tmp_path).err
    assert {name: feed.mode for name, feed in load_project(tmp_path).feeds.items()} == {
        "o": "append",
        "s": "replace",
    }


def test_with_no_files_it_writes_an_example_that_runs(tmp_path):
    start(tmp_path / "new")
    assert len(query(tmp_path / "new", "from serving.daily_sales")) == 2


@pytest.mark.parametrize("existing", ["lakegate.yaml", "inbox/orders_1.csv"])
def test_it_overwrites_nothing(tmp_path, existing):
    write(tmp_path, {existing: "mine"})
    assert cli("-C", tmp_path, "init").code == 2
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


@pytest.mark.parametrize(("name", "cause"), [("gone.csv", "no file"), ("empty.csv", "0 bytes")])
def test_with_nothing_to_read_it_writes_nothing(tmp_path, name, cause):
    write(tmp_path, {"empty.csv": ""})
    said = cli("-C", tmp_path, "init", tmp_path / name)
    assert (said.code, cause in said.err, (tmp_path / "lakegate.yaml").exists()) == (2, True, False)


@pytest.mark.slow
@needs_shared_data
@pytest.mark.parametrize(
    ("data", "feed", "rows", "aliases"),
    [
        ("jhu-daily", "jhu_daily", 90_234, ("latitude",)),
        pytest.param("sp500-members", "constituents", 503, ("company", "name"), marks=thorough),
    ],
)
def test_real_feeds(tmp_path, data, feed, rows, aliases):
    columns = start(tmp_path, SHARED_DATA / data / "deliveries")[feed].columns
    assert query(tmp_path, f"select count(*) from refined.{feed}") == [(rows,)]
    assert aliases in [column.aliases for column in columns.values()]


def test_files_named_only_by_date_never_take_the_name_of_the_project(tmp_path):
    write(tmp_path, {"inbox/2026-03-01.csv": "a\n1\n", "inbox/sales/2026-03-01.csv": "a\n1\n"})
    assert [group.name for group in group_files(tmp_path, [tmp_path / "inbox"])] == ["files", "sales"]


def test_a_contracted_header_is_an_alias_and_malformed_records_are_announced(tmp_path):
    write(tmp_path, {"o_1.csv": "id,qty\n1,2\n3\n", "o_2.csv": "id,quantity,note\n2,3,x\n"})
    said = cli("-C", tmp_path, "init", tmp_path)
    assert "o_1.csv has 1 malformed record" in said.err
    assert load_project(tmp_path).feeds["o"].columns["quantity"].aliases == ("qty",)


def test_nan_is_a_float_and_a_code_is_no_exponent(tmp_path):
    write(tmp_path, {"o_1.csv": "sku,level,name\n1E5,NaN,Nan\n2E3,1.5,Nan\n"})
    cli("-C", tmp_path, "init", tmp_path)
    columns = load_project(tmp_path).feeds["o"].columns
    assert [column.type for column in columns.values()] == ["text", "float", "text"]


def test_a_guessed_encoding_is_announced_and_written_down(tmp_path):
    files = {"t_1.csv": "id,town\n1,Leeds\n", "t_2.csv": "id,town\n2,Orléans\n".encode("cp1252")}
    write(tmp_path, files | {"t_3.csv": "id,town\n3,Łódź\n".encode("utf-8-sig")})
    assert (
        "t_2.csv was guessed to be cp1252, which gives `Orléans`" in cli("-C", tmp_path, "init", tmp_path).err
    )
    assert load_project(tmp_path).feeds["t"].read.encoding == "cp1252"
    assert cli("-C", tmp_path, "run").code == 0
    assert query(tmp_path, "select town from refined.t order by id") == [("Leeds",), ("Orléans",), ("Łódź",)]


@pytest.mark.parametrize("other", ["utf-8", "utf-16-le"])
def test_a_guessed_encoding_is_not_written_down_if_it_would_misread_another_file(tmp_path, other):
    guessed = "id,town\n1,Orléans\n".encode("cp1252")
    write(tmp_path, {"t_1.csv": guessed, "t_2.csv": "id,town\n2,Malmö\n".encode(other)})
    assert start(tmp_path, tmp_path)["t"].read.encoding is None
    assert query(tmp_path, "select town from refined.t order by id") == [("Orléans",), ("Malmö",)]


@pytest.mark.parametrize(
    ("key", "envelope"),
    [("parts", {"count": 2, "links": [{"next": None}]}), ("data", {"id": "page 1"}), ("parts", {})],
)
def test_the_list_of_a_wrapper_is_written_down(tmp_path, key, envelope):
    pages = [[{"sku": "nut"}, {"sku": "pin"}], [], [{"sku": "cog"}]]
    write(tmp_path, {f"p_{day}.json": json.dumps(envelope | {key: page}) for day, page in enumerate(pages)})
    assert start(tmp_path, tmp_path)["p"].read.records == key
    assert query(tmp_path, "from refined.p order by 1") == [("cog",), ("nut",), ("pin",)]


@pytest.mark.parametrize(("name", "counts"), [("invoice_no", [1]), ("buyer", [1, 2])])
def test_a_lone_record_with_a_list_stays_one_record(tmp_path, name, counts):
    line = json.dumps({name: 12, "parts": [{"sku": "nut"}, {"sku": "pin"}]}) + "\n"
    write(tmp_path, {f"i_{count}.jsonl": line * count for count in counts})
    feed = start(tmp_path, tmp_path)["i"]
    assert (list(feed.columns), feed.read.records) == ([name, "parts"], None)
    assert query(tmp_path, f"select sum({name}) from refined.i") == [(12 * sum(counts),)]


def test_a_record_above_the_header_is_announced_with_its_setting(tmp_path):
    write(tmp_path, {"s.csv": "9,1\nid,qty\n1,5\n2,6\n"})
    notes = cli("-C", tmp_path, "init", tmp_path).err
    assert "s.csv has 1 full row above its header" in notes
    assert "`read.header_row: 2`" in notes
    assert "malformed" not in notes


@pytest.mark.parametrize("rows", ["Yemen,5\nZambia,1", "0-9,5\nUnknown,7"])
def test_a_last_record_that_is_always_the_same_is_no_trailer(tmp_path, rows):
    write(tmp_path, {"s_1.csv": f"group,n\n{rows}\n", "s_2.csv": f"group,n\n{rows}\n\n"})
    assert cli("-C", tmp_path, "init", tmp_path).code == 0
    assert load_project(tmp_path).feeds["s"].control is None
