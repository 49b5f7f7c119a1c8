"""The members of a zip or tar that `read.member` names are one batch."""

import gzip
import io
import tarfile
import warnings
import zipfile
from functools import partial

import pytest
from gating import tarred, workbook, zipped, zstd

COLUMNS = {"id": "int", "qty": "int"}
ORDERS = {"read": {"member": "orders*"}}
TWO = {"orders_1.csv": "id,qty\n1,5\n", "orders_2.csv": "id,qty\n2,6\n"}
PACKERS = {
    "zip": zipped,
    "tar": tarred,
    "tar.gz": partial(tarred, mode="w:gz"),
    "tar.zst": lambda files: zstd(tarred(files)),
    "zip.gz": lambda files: gzip.compress(zipped(files)),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_members_are_read_in_name_order_each_in_its_own_way(gate, kind):
    files = {
        "./out/orders_3.xlsx": workbook([["qty", "id"], [7, 3]]),
        "out/ORDERS_2.csv.gz": gzip.compress(b"qty;id\n6;2\n"),
        "orders_1.csv": "id,qty\n1,5\n",
        "orders_empty.csv": "",
        "lines.csv": "id\n9\n",
        "__MACOSX/out/orders_3.xlsx": b"\0\5",
        "out/._orders_3.xlsx": b"\0\5",
    }
    outcome = gate(PACKERS[kind](files), COLUMNS, derive={"origin": "_member"}, **ORDERS)
    assert outcome.rows == [
        ("1", "5", "orders_1.csv"),
        ("2", "6", "out/ORDERS_2.csv.gz"),
        ("3", "7", "out/orders_3.xlsx"),
    ]
    assert not outcome.holds
    assert outcome.findings.detected["members"]["out/ORDERS_2.csv.gz"]["delimiter"] == ";"


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [("é.csv", ["3", "2", "1"]), ("a/*.csv", ["2"]), ("a/**/é.csv", ["3", "2"]), ("./é.csv", ["1"])],
)
def test_a_pattern_with_a_slash_is_a_path(gate, pattern, ids):
    files = {"e\u0301.csv": "id\n1\n", "a\\é.csv": "id\n2\n", "a/b/é.csv": "id\n3\n"}
    assert gate(zipped(files), COLUMNS, read={"member": pattern}).values == ids


def test_links_are_skipped_and_no_path_is_followed(gate, tmp_path):
    with tarfile.open(
        fileobj=(saved := io.BytesIO(tarred({f"../..{tmp_path}/orders.csv": "id\n1\n"}))), mode="a"
    ) as tar:
        link = tarfile.TarInfo("orders_link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere.csv"
        tar.addfile(link)
    assert gate(saved.getvalue(), COLUMNS, **ORDERS).values == ["1"]
    assert not (tmp_path / "orders.csv").exists()


def twice():
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("orders.csv", "id\n1\n")
        archive.writestr("orders.csv", "id\n2\n")
    return saved.getvalue()


UNREADABLE = {
    "no match": (
        zipped({"a.csv": "id\n1\n", "b.csv": ""}),
        "no member matches `orders*`; it holds `a.csv`, `b.csv`",
    ),
    "csv": ("id\n1\n", "not a zip or tar archive. Ask for one, or remove `read.member`"),
    "workbook": (workbook([["id"], [1]]), "not a zip or tar"),
    "bad member": (zipped({**TWO, "orders_3.csv": "%PDF-1"}), "in `orders_3.csv`: it is a PDF"),
    "same name": (twice(), "2 members named `orders.csv`"),
    "cut between members": (tarred(TWO)[:1024], "tar file is damaged or cut short"),
    "cut in a header": (tarred(TWO)[:1100], "tar file is damaged or cut short"),
    "cut in a member": (tarred(TWO)[:1540], "tar file is damaged or cut short"),
    "two tars joined": (tarred(TWO) + tarred({"orders_3.csv": "id\n3\n"}), "tar file is damaged"),
    "cut zip": (zipped(TWO)[:-30], "zip file is damaged"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_archive_that_cannot_be_read_whole_is_held(gate, case):
    content, message = UNREADABLE[case]
    assert message in gate(content, COLUMNS, **ORDERS).holds["readable"]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_without_the_setting_the_message_names_it(gate, pack):
    assert "`read.member`" in gate(pack(TWO), COLUMNS).holds["readable"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_limits_apply_to_all_members_together(gate, compress, monkeypatch):
    archive = zipped({f"orders_{n}": compress(b"id\n" + b"1\n" * 2000) for n in range(3)})
    assert not gate(archive, COLUMNS, limits={"decompressed_size": 13000}, **ORDERS).holds
    assert (
        "decompressed_size"
        in gate(archive, COLUMNS, limits={"decompressed_size": 11000}, **ORDERS).holds["readable"]
    )
    monkeypatch.setattr("lakegate.readers.archives._MOST_MEMBERS", 2)
    assert "more than 2 members" in gate(archive, COLUMNS, **ORDERS).holds["readable"]


def test_failures_name_the_member_and_its_own_line(gate):
    files = {
        "orders_1.csv": "id,qty\n1,5\n",
        "orders_2.csv": "id,qty\n2,x\n1,6\n",
        "orders_3.csv": "qty\n1\n",
    }
    outcome = gate(zipped(files), COLUMNS, key="id", max_quarantine="0%", **ORDERS)
    assert "in `orders_3.csv`: the required column id is absent" in outcome.holds["schema"]
    assert "are in `orders_2.csv`" in outcome.holds["type"]
    assert [(row["_member"], row["_line"]) for row in outcome.results["key"].sample] == [
        ("orders_1.csv", "2"),
        ("orders_2.csv", "3"),
    ]


def test_a_replay_keeps_each_members_settings(gate):
    archive = zipped({"orders_1.csv": "a;b,c\n1;2,3\n", "orders_2.csv": "a,c\n4,5\n"})
    recorded = gate(archive, read={"member": "orders_1*", "delimiter": ";"}).findings.detected
    assert [name for name, _ in gate(archive, recorded=recorded, **ORDERS).gated.schema] == ["a", "b_c", "c"]
    assert gate(archive, recorded=recorded).rows == [("1", "2,3")]


def test_a_live_feed_moves_to_archives_and_shows_each_records_member(project):
    project.define(f={"columns": COLUMNS, "max_quarantine": "50%"})
    project.send("f", "a.csv", "id,qty,_member\n7,1,m\n8,x,m\n")
    project.define(f={"columns": COLUMNS, "max_quarantine": "50%", "derive": {"origin": "_member"}, **ORDERS})
    project.send("f", "b.zip", zipped({**TWO, "orders_3.csv": "Title\nqty;id\nx;3\n"}))
    assert project.rows("select id, origin from refined.f order by 1") == [
        (1, "orders_1.csv"),
        (2, "orders_2.csv"),
        (7, None),
    ]
    assert project.rows("select id, _file, _member, _line from raw.f where id in ('3', '7') order by 1") == [
        ("3", "b.zip", "orders_3.csv", 3),
        ("7", "a.csv", None, 2),
    ]
    assert project.rows("select _file, _member, _line, _record from quarantine.f order by 1") == [
        ("a.csv", None, 3, "8,x,m"),
        ("b.zip", "orders_3.csv", 3, "x;3"),
    ]
    assert "orders_3.csv" in project.cli("show", "f/b.zip", "--quarantine").out
    project.cli("verify", "--rebuild")


def test_received_records_name_their_sender_and_only_its_files_are_read(project, monkeypatch):
    feed = {"files": [], "columns": COLUMNS, "max_quarantine": "50%"}
    senders = {"north": {"files": "inbox/north/*"}, "south": {"files": "inbox/south/*", **ORDERS}}
    project.define(f={**feed, "derive": {"origin": "_member"}, "senders": senders}, plain={})
    project.drop("north", "a", "id,qty\n1,1\n2,x\n")
    project.send("south", "a", zipped({"orders.csv": "id,qty\n3,1\n4,x\n"}))
    assert project.rows("select _sender, _file, _member, _line from quarantine.f order by 1") == [
        ("north", "a", None, 3),
        ("south", "a", "orders.csv", 3),
    ]
    monkeypatch.setattr("lakegate.readers.archives._entries", None)
    assert project.rows("select id, _file from raw.f where _sender = 'north'") == [("1", "a"), ("2", "a")]
    assert [row[0] for row in project.rows("describe raw.plain")] == ["_delivery", "_file", "_line"]
