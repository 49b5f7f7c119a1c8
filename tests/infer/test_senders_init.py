"""`lakegate init` on folders of senders: one feed, each one's dialect, and a first run with no edit."""

import re
from dataclasses import replace
from datetime import date

import pytest
from projects import cli
from vendor_folders import FINNISH, FRENCH, GERMAN, ISO, SHEET, TITLED, UK, US, fill_inbox, write

import lakegate
from lakegate.project import load_project

pytestmark = pytest.mark.slow

ORDERS = "order_id,placed,total\n1,2026-03-01,10.50\n2,2026-03-02,7.25\n"
PEOPLE = "id,name,joined\n1,Ann,2026-03-01\n2,Bo,2026-03-02\n"
EARLY = date(2026, 3, 1)


def init(root, files=None):
    write(root, files or {})
    said = cli("-C", root, "init", root / "inbox")
    assert said.code == 0, said.text
    return load_project(root).feeds, " ".join(said.err.split())


def run(root, code=0):
    said = cli("-C", root, "run")
    assert said.code == code, said.text


def published(root, feed="sales", columns="sender, day, sku, town, qty, price"):
    with lakegate.open(root).sql(f"select {columns} from refined.{feed}") as rows:
        return sorted(rows.fetchall())


def edit(root, pattern, replacement):
    path = root / "lakegate.yaml"
    path.write_text(re.sub(pattern, replacement, path.read_text()))


@pytest.mark.parametrize("first", [date(2026, 3, 9), EARLY])
def test_twenty_vendors_in_four_dialects_are_published_with_no_edit(tmp_path, first):
    vendors = {f"vendor_{number:02}": (ISO, GERMAN, US, UK)[number % 4] for number in range(20)}
    truth = fill_inbox(tmp_path, vendors, first)
    feeds, _ = init(tmp_path)
    assert (list(feeds), list(feeds["sales"].senders)) == (["sales"], list(vendors))
    assert len((tmp_path / "lakegate.yaml").read_text().splitlines()) < 60
    run(tmp_path)
    assert published(tmp_path) == truth


def test_other_dialects_odd_names_and_the_suggestions(tmp_path):
    vendors = {"no": ISO, "007": FRENCH, "a: b": GERMAN, "Café [1]": SHEET, "${x}": TITLED, "may": UK}
    truth = fill_inbox(tmp_path, vendors | {"null": replace(US, delimiter="^")}, EARLY, days=2)
    feeds, notes = init(tmp_path)
    assert "`menge` as qty" in notes
    assert set(feeds["sales"].senders) == {*vendors, "null"}
    edit(tmp_path, "\n    # ", "\n    ")
    edit(tmp_path, r".*drift.*\n", "")
    feed = load_project(tmp_path).feeds["sales"]
    assert (feed.key, feed.partition_by) == (("sender", "sku", "day"), "day")
    run(tmp_path)
    assert published(tmp_path) == truth


def test_an_ambiguous_sender_is_held_until_it_is_settled(tmp_path):
    vendors = {"us": US, "leeds": replace(UK, name="{number}.txt"), "york": replace(UK, name="{number}.txt")}
    truth = fill_inbox(tmp_path, vendors, EARLY, days=2)
    feeds, notes = init(tmp_path)
    assert feeds["sales"].columns["date"].type == "date"
    assert "from leeds, york: the order of day" in notes
    columns = "sender, date, item_code, town, quantity, unit_price"
    run(tmp_path, code=3)
    assert published(tmp_path, columns=columns) == [row for row in truth if row[0] == "us"]
    edit(tmp_path, r'"%d/%m/%Y", "%m/%d/%Y"', '"%d/%m/%Y"')
    run(tmp_path)
    assert published(tmp_path, columns=columns) == truth


@pytest.mark.parametrize("thousand", ['"1,234"', "1.234"])
def test_an_open_decimal_mark_is_not_settled_by_other_senders(tmp_path, thousand):
    files = {"inbox/a/s.csv": "sku,qty\nx,5\n", "inbox/b/s.csv": f"sku,qty\nx,{thousand}\n"}
    assert "from b: the decimal mark of qty is open" in init(tmp_path, files)[1]
    run(tmp_path, code=3)
    assert published(tmp_path, "s", "sender, qty") == [("a", 5)]


def test_points_that_could_be_thousands_are_left_to_settle(tmp_path):
    files = {"inbox/a/s.csv": "sku\tamount\nx\t2.25\n", "inbox/b/s.csv": "sku\tamount\nx\t1.200\n"}
    assert "from b: the decimal mark of amount is open" in init(tmp_path, files)[1]
    edit(tmp_path, r"read: \{\}", 'read: {decimal: ","}')
    run(tmp_path)
    assert published(tmp_path, "s", "amount") == [(2.25,), (1200,)]


def test_a_match_by_type_alone_is_announced(tmp_path):
    fill_inbox(tmp_path, {"a": ISO, "b": ISO, "oulu": FINNISH}, days=1)
    feeds, notes = init(tmp_path)
    assert "`määrä` as qty, `hinta` as price, though only types and places suggest it" in notes
    assert feeds["sales"].for_sender("oulu").columns["day"].formats == ("%Y%m%d",)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("price", "rabatt"), ("net_price", "gross_price"), ("q1", "q2")]
)
def test_two_different_things_stay_two_columns(tmp_path, ours, theirs):
    content = "day,sku,sender,{}\n2026-03-01,x,y,1.50\n"
    files = {"inbox/a/s.csv": content.format(ours), "inbox/b/s.csv": content.format(theirs)}
    feed = init(tmp_path, files)[0]["s"]
    assert (set(feed.columns), feed.derive) == (
        {"day", "sku", "sender", ours, theirs},
        {"sender_2": "_sender"},
    )


@pytest.mark.parametrize(
    ("files", "feeds"),
    [
        ({"orders/1.csv": ORDERS, "customers/1.csv": PEOPLE}, {"orders": [], "customers": []}),
        ({"orders/1.csv": ORDERS, "returns/1.csv": ORDERS}, {"orders": [], "returns": []}),
        ({"web/1.csv": ORDERS, "crm/1.csv": PEOPLE}, {"web": [], "crm": []}),
        *(
            ({f"{one}/o.csv": ORDERS, f"{other}/o.csv": ORDERS}, {"o": []})
            for one, other in [("2025", "2026"), ("2026-03", "2026-04"), ("day=1", "day=2"), ("Q1", "Q2")]
        ),
        ({"1001/o.csv": ORDERS, "1002/o.csv": ORDERS}, {"o": ["1001", "1002"]}),
        ({"2026-03-01/a/o.csv": ORDERS, "2026-03-02/b/o.csv": ORDERS}, {"o": ["a", "b"]}),
        ({"a/x7f.csv": ORDERS, "a/k2p.csv": ORDERS + "\n", "b/zq.csv": ORDERS}, {"files": ["a", "b"]}),
        ({"a/1.csv": ORDERS, "b/1.csv": ORDERS, "crm/1.csv": PEOPLE}, {"files": ["a", "b"], "crm": []}),
        *(
            (
                {path.format(who, what): ORDERS for who in "ab" for what in ("orders", "returns")},
                {"orders": ["a", "b"], "returns": ["a", "b"]},
            )
            for path in ("{0}/{0}_{1}_1.csv", "{0}/{1}/1.csv", "{1}/{0}/1.csv")
        ),
    ],
)
def test_which_folders_are_senders(tmp_path, files, feeds):
    found, _ = init(tmp_path, {f"inbox/{name}": content for name, content in files.items()})
    assert {name: list(feed.senders) for name, feed in found.items()} == feeds
    globs = [
        pattern.replace("{sender}", "*")
        for feed in found.values()
        for pattern in (*feed.files, *(own for sender in feed.senders.values() for own in sender.files))
    ]
    taken = [path for pattern in globs for path in tmp_path.glob(pattern)]
    assert sorted(taken) == sorted(tmp_path / "inbox" / name for name in files)


def test_repeats_are_a_senders_own(tmp_path):
    lists = {"a/s_1.csv": "id\n1\n2\n", "a/s_2.csv": "id\n1\n2\n3\n", "b/s_1.csv": "id\n1\n2\n"}
    feeds, notes = init(tmp_path, {f"inbox/{name}": content for name, content in lists.items()})
    assert (feeds["s"].mode, notes) == ("append", "")


def test_a_folder_that_is_left_out_is_announced(tmp_path):
    files = {"a/1.csv": ORDERS, "b/1.csv": ORDERS, "crm/1.csv": PEOPLE, "dud/1.csv": ""}
    _, notes = init(tmp_path, {f"inbox/{name}": content for name, content in files.items()})
    assert "The columns in crm/ match none" in notes
    assert "No file in dud/ could be read" in notes


@pytest.mark.parametrize(
    ("rows", "formats"),
    [
        ("03/02/2026,25/03/2026", ("%d/%m/%Y",)),
        ("03/04/2026,x", ("%m/%d/%Y",)),
        ("03/04/2026,x\n01/25/2026,x\n25/01/2026,x", ("%d/%m/%Y", "%m/%d/%Y")),
    ],
)
def test_a_senders_names_and_other_dates_settle_only_what_they_explain(tmp_path, rows, formats):
    name = "s_2026-03-04.csv" if "x" in rows else "s.csv"
    feeds, _ = init(
        tmp_path, {"inbox/a/s.csv": "day,due\n2026-03-01,\n", f"inbox/b/{name}": f"day,due\n{rows}\n"}
    )
    assert feeds["s"].for_sender("b").columns["day"].formats == formats


@pytest.mark.parametrize(
    ("name", "days", "formats"),
    [
        ("s_2026-03-04", "26/03/02 26/03/04", ("%y/%m/%d",)),
        ("s_2026-03", "26.03.02 26.03.14", ("%y.%m.%d",)),
        ("s_2026-03-25", "25/03/26", ("%d/%m/%y",)),
        ("s", "13/03/26 14/03/26", ("%d/%m/%y",)),
        ("s", "26-Mar-02 26-Mar-03", ("%d-%b-%y", "%y-%b-%d")),
    ],
)
def test_a_two_digit_year_may_come_first(tmp_path, name, days, formats):
    content = "\n".join(["day", *days.split()])
    files = {
        "inbox/a/s.csv": "day\n2026-03-01\n",
        f"inbox/b/{name}.csv": content,
        f"inbox/lone_{name}.csv": content,
    }
    feeds, notes = init(tmp_path, files)
    is_open = len(formats) > 1
    assert feeds["s"].for_sender("b").columns["day"].formats == formats
    assert feeds["lone_s"].columns["day"].formats == (() if is_open else formats)
    assert ("year, month and day in day is open" in notes, "day is drafted as text" in notes) == (
        is_open,
        is_open,
    )


@pytest.mark.parametrize(
    "other",
    [
        "HDR,2\nday,sku,qty\n2026-03-02,x,3\n2026-03-02,y,4\nTRL,2,7\n",
        "HDR|20260302|b\nday|sku|menge\n2026-03-02|x|3\n2026-03-02|y|4\nZ002|b|7\n",
        "day,sku,qty\n2026-03-02,x,3\n2026-03-02,y,4\n",
    ],
)
def test_tagged_first_and_last_lines_become_control(tmp_path, other):
    content = "HDR,1\nday,sku,qty\n2026-03-01,x,5\nTRL,1,5\n"
    feeds, notes = init(
        tmp_path, {"inbox/a/s.csv": content, "inbox/b/s.csv": other, "inbox/lone.csv": content}
    )
    assert "by `control.last_line`" in notes
    assert feeds["lone"].control == feeds["s"].for_sender("a").control
    assert feeds["lone"].control.totals == {"total": "sum(qty)"}
    write(tmp_path, {"inbox/a/s_2.csv": content.replace("TRL,1", "TRL,2")})
    run(tmp_path, code=3)
    assert published(tmp_path, "s", "day(day), qty") == [(1, 5), (2, 3), (2, 4)]


@pytest.mark.parametrize(
    ("header", "value", "is_alias"),
    [
        ("price_cents", 9, False),
        ("gesamtpreis", 3.5, False),
        ("preis", 310, False),
        ("unit_price", 3.5, True),
    ],
)
def test_a_number_that_may_be_in_another_unit_is_no_alias(tmp_path, header, value, is_alias):
    ours, theirs = "day,sku,price\n2026-03-01,x,1.50\n", f"day,sku,{header}\n2026-03-01,x,{value}\n"
    files = {"a/s.csv": ours, "b/s.csv": ours, "c/s.csv": theirs, "lone_1.csv": theirs, "lone_2.csv": ours}
    feeds, notes = init(tmp_path, {f"inbox/{name}": content for name, content in files.items()})
    assert [header not in feed.columns for feed in feeds.values()] == [is_alias, is_alias]
    assert (f"{header} is kept apart from price" in notes) != is_alias


def test_what_a_draft_cannot_use_is_announced(tmp_path):
    french = ORDERS.replace("2026-03-0", "").replace(",1,", ",1er mars 2026,").replace(",2,", ",2 août 2026,")
    files = {"a/1.csv": ORDERS, "a/1.csv.md5": "", "b/1.csv": french, "c/1.csv.gpg": ""}
    _, notes = init(tmp_path, {f"inbox/{name}": content for name, content in files.items()})
    for said in (
        "encrypted file in inbox/c/",
        "`pgp`",
        "`control.sidecar`",
        "placed is drafted as text",
        "1er mars",
    ):
        assert said in notes
    assert "`pgp`" in cli("-C", tmp_path / "other", "init", tmp_path / "inbox/c").err
