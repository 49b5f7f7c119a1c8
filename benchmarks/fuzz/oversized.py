"""python -m benchmarks.fuzz.oversized [NAME ...]

Gives `lakegate run` one oversized or damaged file at a time, under the default limits and a cap on memory.
Prints its CPU time, its peak memory and its verdict. A name may be the start of several, such as `xlsx`.
"""

import gzip
import io
import lzma
import os
import resource
import signal
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from gating import zstd
from handwritten import HEADER_ROW, sheet_parts, xz_with_dictionary, zstd_with_window
from projects import Project, cli

_MEGABYTE = b"1,a\n" * 250_000
_MEMORY_CAP, _MOST_SECONDS = 2 << 30, 60
_CSV = b"id,note\n1,a\n"
_SHARED_ROW = b'<row><c><v>1</v></c><c t="s"><v>0</v></c></row>'
_MEMBERS = {"read": {"member": "*.csv"}}
_ITEMS = {"read": {"records": "i"}}


class Sample(NamedTuple):
    make: Callable[[], bytes]
    words: str
    """What the run must say."""
    feed: dict | None = None


def _zipped(parts: dict[str, Iterable[bytes]]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, pieces in parts.items():
            with archive.open(name, "w") as part:
                part.writelines(pieces)
    return saved.getvalue()


def _book(
    rows: Iterable[bytes] = (_SHARED_ROW,), strings: Iterable[bytes] = (b"<si><t>a</t></si>",), **xml: bytes
) -> bytes:
    return _zipped(sheet_parts(chain([HEADER_ROW], rows), strings, **xml))


def _text(start: bytes, megabytes: int, end: bytes, filler: bytes = b"x") -> Iterator[bytes]:
    return chain([start], repeat(filler * (1_000_000 // len(filler)), megabytes), [end])


def _far(address: str) -> bytes:
    return _book([_SHARED_ROW, b'<row><c r="%b"><v>1</v></c></row>' % address.encode()])


def _tar_header(name: str, size: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def _sparse_tar() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "a.csv").open("wb") as stream:
            stream.truncate(50 * 10**9)
        return subprocess.run(["tar", "-cSf-", "a.csv"], cwd=folder, capture_output=True, check=True).stdout


def _encrypted(algorithm: str, megabytes: int) -> bytes:
    with tempfile.TemporaryDirectory() as home:
        options = ["--batch", "--pinentry-mode=loopback", "--passphrase=word", "--s2k-count=65536"]
        command = ["gpg", "--homedir", home, *options, f"--compress-algo={algorithm}", "--symmetric"]
        done = subprocess.run(command, input=bytes(megabytes * 10**6), capture_output=True, check=True)
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)
    return done.stdout


def _entities() -> bytes:
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    return f'<!DOCTYPE r [<!ENTITY e0 "x">{levels}]><r><i id="1" note="&e9;"/></r>'.encode()


_RATIO, _RECORD, _CELLS = "limits.compression_ratio", "limits.record_size", "limits.sheet_cells"
SAMPLES = {
    "csv of one record, for comparison": Sample(lambda: _CSV, "published"),
    "xlsx shared string of 200 MB": Sample(
        lambda: _book(strings=_text(b"<si><t>", 200, b"</t></si>")), _RECORD
    ),
    "xlsx shared strings of 300 MB": Sample(
        lambda: _book(strings=_text(b"", 300, b"", b"<si><t>%b</t></si>" % (b"x" * 9984))), _RATIO
    ),
    "xlsx 32 KB string in 200,000 cells": Sample(
        lambda: _book([_SHARED_ROW * 200_000], [b"<si><t>%b</t></si>" % (b"x" * 32_000)]), _RATIO
    ),
    "xlsx string count of 4 billion": Sample(lambda: _book(counts=b'uniqueCount="4000000000"'), "published"),
    "xlsx dimension of the whole grid": Sample(
        lambda: _book(top=b'<dimension ref="A1:XFD1048576"/>'), "published"
    ),
    "xlsx merge of the whole grid": Sample(
        lambda: _book(bottom=b'<mergeCells><mergeCell ref="A3:XFD1048576"/></mergeCells>'), "published"
    ),
    "xlsx cell at BXX1048576": Sample(lambda: _far("BXX1048576"), _CELLS),
    "xlsx cell at XFD1048576": Sample(lambda: _far("XFD1048576"), "limits.columns"),
    "xlsx cell at bxx1048576": Sample(lambda: _far("bxx1048576"), _CELLS),
    "xlsx cell at B4000000000": Sample(lambda: _far("B4000000000"), _CELLS),
    "xlsx cell at AU1048576": Sample(lambda: _far("AU1048576"), "mostly empty"),
    "xlsx cell at G1048576, within the limits": Sample(lambda: _far("G1048576"), "2 rows"),
    "xlsx sheet of 300 MB": Sample(lambda: _book(_text(b"", 300, b"", b"<row/>")), _RATIO),
    "xlsx first row of 200 MB": Sample(
        lambda: _zipped(sheet_parts(_text(b'<row><c t="str"><v>', 200, b"</v></c></row>"))), _RECORD
    ),
    "zip of 300 MB": Sample(lambda: _zipped({"a.csv": repeat(_MEGABYTE, 300)}), _RATIO),
    "zip of 30 times 10 MB": Sample(
        lambda: _zipped({f"{n}.csv": repeat(_MEGABYTE, 10) for n in range(30)}), _RATIO, _MEMBERS
    ),
    "zip of 150,000 members": Sample(
        lambda: _zipped({f"{n}.csv": () for n in range(150_000)}), "100,000 members", _MEMBERS
    ),
    "tar.gz of 8 GB": Sample(
        lambda: gzip.compress(_tar_header("a.csv", 8 * 10**9)) + gzip.compress(_MEGABYTE) * 8000,
        _RATIO,
        _MEMBERS,
    ),
    "tar with a sparse 50 GB": Sample(_sparse_tar, _RATIO, _MEMBERS),
    "tar whose member claims 8 GB": Sample(
        lambda: _tar_header("a.csv", 8 * 10**9) + _MEGABYTE, "damaged", _MEMBERS
    ),
    "tar whose name claims 8 GB": Sample(
        lambda: _tar_header("a", 8 * 10**9, tarfile.GNUTYPE_LONGNAME) + _MEGABYTE, "more memory", _MEMBERS
    ),
    "tar of 150,000 members": Sample(
        lambda: _tar_header("a.csv", 0) * 150_000 + bytes(1024), "100,000 members", _MEMBERS
    ),
    "zstd of 100 GB": Sample(lambda: zstd(_MEGABYTE) * 100_000, _RATIO),
    "zstd window of 1 GiB": Sample(lambda: zstd_with_window(_CSV, 30), "published"),
    "zstd window of 2 GiB": Sample(lambda: zstd_with_window(_CSV, 31), "more memory"),
    "zstd window of 1 GiB, filled": Sample(lambda: zstd_with_window(_CSV, 30, repeats=80_000), _RATIO),
    "xz of 100 GB": Sample(lambda: lzma.compress(_MEGABYTE * 10, preset=1) * 10_000, _RATIO),
    "xz dictionary of 1 GiB": Sample(lambda: xz_with_dictionary(_CSV, 30), "published"),
    "xz dictionary of 2 GiB": Sample(lambda: xz_with_dictionary(_CSV, 31), "more memory"),
    "xz dictionary of 1 GiB, filled": Sample(lambda: xz_with_dictionary(bytes(300 * 10**6), 30), _RATIO),
    "xml a million deep": Sample(lambda: b"<?xml version='1.0'?>" + b"<a>" * 10**6, "limits.json_depth"),
    "xml with a billion entities": Sample(_entities, "entity"),
    "xml text of 200 MB": Sample(
        lambda: b"".join(_text(b"<r><i id='1'/><i id='2'><note>", 200, b"</note></i></r>")), _RECORD
    ),
    "xml attribute of 200 MB": Sample(
        lambda: b"".join(_text(b"<r><i id='1'/><i note='", 200, b"'/></r>")), _RECORD, _ITEMS
    ),
    "xml record of 20 million elements": Sample(
        lambda: b"".join(_text(b"<r><i id='1'>", 80, b"</i></r>", b"<a/>")), _RECORD, _ITEMS
    ),
    "json text of 200 MB": Sample(lambda: b"".join(_text(b'[{"id":1,"note":"', 200, b'"}]')), _RECORD),
    "csv line of 200 MB": Sample(lambda: b"".join(_text(_CSV, 200, b"")), _RECORD),
    "pgp zlib packet of 400 MB": Sample(
        lambda: _encrypted("zlib", 400), _RATIO, {"pgp": {"passphrase": "word"}}
    ),
    "pgp bzip2 packet of 300 MB": Sample(
        lambda: _encrypted("bzip2", 300), _RATIO, {"pgp": {"passphrase": "word"}}
    ),
}


def main() -> int:
    """Returns 1 if some run did not say what it must."""
    wanted, failures = tuple(sys.argv[1:]) or "", 0
    for name, sample in SAMPLES.items():
        if name.startswith(wanted):
            with tempfile.TemporaryDirectory() as folder:
                failures += not _try(name, sample, Path(folder))
    return int(failures > 0)


def _try(name: str, sample: Sample, folder: Path) -> bool:
    project = Project(folder)
    project.define(
        f={"columns": {"id": "int", "note": "text"}, "max_quarantine": "100%"} | (sample.feed or {})
    )
    _forked(lambda: project.drop("f", "sent.dat", sample.make()))
    status, usage = _forked(lambda: _run(project))
    said = f"it died with {status}" if status else " ".join((folder / "said").read_text().split())
    verdict = said.partition(" Look closer")[0].replace("f/sent.dat ", "")
    is_right = sample.words in verdict and "()" not in verdict
    figures = f"{usage.ru_utime + usage.ru_stime:5.1f} s {usage.ru_maxrss / 1024:5.0f} MB"
    print(f"{'' if is_right else 'WRONG':6}{name:42}{figures}  {verdict[:200]}", flush=True)
    return is_right


def _run(project: Project) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    project.write("said", cli("-C", project.root, "run").text)


def _forked(work: Callable[[], object]) -> tuple[int, resource.struct_rusage]:
    """Do some work in a process of its own. Return its exit code, and what it and its children used."""
    if not (pid := os.fork()):
        try:
            work()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    _, status, usage = os.wait4(pid, 0)
    return os.waitstatus_to_exitcode(status), usage


if __name__ == "__main__":
    sys.exit(main())
