"""Compression, limits, and bytes that are no table."""

import bz2
import errno
import gzip
import io
import lzma
import re
import zipfile

import openpyxl
import pytest
from gating import parquet, workbook, zipped, zstd
from handwritten import xz_with_dictionary, zstd_with_window

from lakegate.errors import StorageError
from lakegate.readers import source
from lakegate.units import GateResult

CSV = b"id,qty\n1,5\n"
FORMATS = {
    "csv": lambda: CSV,
    "jsonl": lambda: b'{"id": 1, "qty": 5}\n',
    "parquet": lambda: parquet({"id": [1], "qty": [5]}),
    "xlsx": lambda: workbook([["id", "qty"], [1, 5]]),
}
PACKINGS = {
    "gzip": gzip.compress,
    "zstd": zstd,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: zipped({"out/": "", "out/a": data, "__MACOSX/._a": "x", ".DS_Store": "x"}),
}


@pytest.mark.parametrize(("kind", "packing"), [*zip(FORMATS, PACKINGS, strict=False), ("xlsx", "zip")])
def test_format_and_compression_are_told_from_content(gate, kind, packing):
    outcome = gate(PACKINGS[packing](FORMATS[kind]()), {"id": "int", "qty": "int"})
    assert outcome.rows == [("1", "5")]
    assert outcome.findings.detected.items() >= {"format": kind, "compression": packing}.items()
    assert outcome.raw[0]["qty"] == "5"


@pytest.mark.parametrize("packing", ["gzip", "zstd", "bzip2", "xz"])
def test_compressed_files_that_were_joined_are_read_whole(gate, packing):
    assert gate(PACKINGS[packing](CSV) + PACKINGS[packing](b"2,6\n")).rows == [("1", "5"), ("2", "6")]


def test_skippable_zstd_frames_and_gzip_padding_are_passed_over(gate):
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0note"
    assert gate(skippable + zstd(CSV) + skippable).rows == [("1", "5")]
    assert gate(gzip.compress(CSV) + bytes(512)).rows == [("1", "5")]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_compressed_file_cut_short_is_held_not_half_read(gate, packing):
    packed = PACKINGS[packing](b"id\n" + b"".join(b"%d\n" % number for number in range(5_000)))
    assert "cut short" in gate(packed[: len(packed) * 3 // 4]).holds["readable"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (b" \n\n", "empty"),
        (bytes(range(256)) * 4, "not text"),
        (b"\0" * 100, "not text"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "web page"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "2 files"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "not .xlsx"),
        (FORMATS["parquet"]()[:-20], "damaged"),
        (b"PAR1\x15" + b"\xff" * 40 + FORMATS["parquet"]()[45:], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    ],
    ids=range(12),
)
def test_what_is_no_table_is_held_with_its_cause(gate, content, cause):
    outcome = gate(content, {"id": "int"})
    assert cause in outcome.holds["readable"]
    assert (outcome.gated, outcome.results["readable"].waivable) == (GateResult(), False)


@pytest.mark.parametrize(
    ("limit", "allowed", "content"),
    [
        ("record_size", 100, "id\n" + "x" * 101 + "\n"),
        ("record_size", 100, 'id\n"' + "x\n" * 60 + '"\n'),
        ("record_size", 100, '[{"id": "' + "x" * 101 + '"}]'),
        ("columns", 2, "a,b,c\n1,2,3\n"),
        ("columns", 2, '{"a": 1}\n{"b": 1}\n{"c": 1}\n'),
        ("columns", 1, FORMATS["parquet"]()),
        ("columns", 1, FORMATS["xlsx"]()),
        ("json_depth", 3, '{"a": {"b": [[1]]}}\n'),
        ("decompressed_size", 10, gzip.compress(CSV)),
        ("decompressed_size", 10, zstd(CSV)),
        ("decompressed_size", 10, lzma.compress(CSV, preset=0)),
        ("decompressed_size", 10, zipped({"a": CSV})),
        ("decompressed_size", 100, FORMATS["xlsx"]()),
        ("sheet_cells", 3, FORMATS["xlsx"]()),
    ],
    ids=range(14),
)
def test_past_a_limit_the_delivery_is_held_and_the_limit_named(gate, limit, allowed, content):
    assert f"limits.{limit}" in gate(content, limits={limit: allowed}).holds["readable"]
    assert gate(content).gated.accepted


def test_only_nesting_counts_toward_depth(gate):
    assert gate('{"a": [[1], [2], [3]], "b": "[[[[{{{{"}', limits={"json_depth": 3}).gated.accepted == 1


def test_bombs_are_held_under_the_default_limits(gate, monkeypatch):
    monkeypatch.setattr(source, "_HARMLESS_SIZE", 1_000_000)
    bomb = gzip.compress(b"1\n" * 2_000_000)
    assert "compression_ratio" in gate(bomb).holds["readable"]
    for start in ('{"a":', '[{"a":'):
        assert "json_depth" in gate(start + "[" * 100_000 + "]" * 100_000 + "}").holds["readable"]


def test_a_bomb_is_held_though_the_rest_of_the_file_hides_its_ratio(gate, monkeypatch):
    monkeypatch.setattr(source, "_HARMLESS_SIZE", 1_000_000)
    packed = gzip.compress(b"1\n" * 6_000_000) + gzip.compress(bytes(range(256)) * 9000, 0)
    assert len(gzip.decompress(packed)) < 10 * len(packed)
    assert "compression_ratio" in gate(packed, limits={"compression_ratio": 10}).holds["readable"]


@pytest.mark.parametrize("pack", [zstd_with_window, xz_with_dictionary])
def test_a_large_window_is_read(gate, pack):
    assert gate(pack(CSV, 29)).rows == [("1", "5")]


def test_a_zip_whose_member_runs_past_its_end_says_so(gate):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("a", CSV)
        archive.filelist[0].compress_size = archive.filelist[0].file_size = 10_000
    assert re.search(r"cut short \(\w", gate(saved.getvalue()).holds["readable"])


def test_a_lack_of_memory_is_named(gate, monkeypatch):
    assert "needs more memory" in gate(zstd_with_window(CSV, 33)).holds["readable"]

    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(gzip.GzipFile, "read", fail)
    assert "needs more memory" in gate(gzip.compress(CSV)).holds["readable"]


def test_a_sheet_with_one_far_cell_is_held_before_it_is_laid_out(gate, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["BXX1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    assert "limits.sheet_cells" in gate((tmp_path / "far.xlsx").read_bytes()).holds["readable"]


def test_a_failing_disk_is_not_blamed_on_the_delivery(gate, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(gzip.GzipFile, "read", fail)
    with pytest.raises(StorageError):
        gate(gzip.compress(CSV))


def test_a_full_disk_is_not_blamed_on_the_delivery(gate, monkeypatch, tmp_path):
    monkeypatch.setattr("lakegate.engine.Session.scratch_path", lambda _: tmp_path / "gone" / "file")
    with pytest.raises(StorageError):
        gate(gzip.compress(CSV))
