"""A project folder for tests, driven through the public API and the command line."""

import contextlib
import csv
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

import lakegate
from lakegate.cli import main
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data sets are absent")


@dataclass
class Said:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, root, settings=None):
        self.root = Path(root)
        self.settings = settings or {}
        self.define()
        self.lake = lakegate.open(self.root)

    def define(self, settings=None, **feeds):
        """Write lakegate.yaml. Learned checks are off unless asked for."""
        defaults = {"settle": "0s", "learn": "off"}
        feeds = {name: {"files": f"inbox/{name}/*", **defaults, **feed} for name, feed in feeds.items()}
        self.write(
            "lakegate.yaml", json.dumps({**self.settings, **(settings or {}), "feeds": feeds}, indent=1)
        )

    def model(self, table, sql, **options):
        header = f"/* lakegate\n{json.dumps(options)}\n*/\n" if options else ""
        self.write("models/{}/{}.sql".format(*table.split(".")), header + sql)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def drop(self, feed, name, content):
        """Put a file in a feed's inbox: bytes, text, or dicts to write as CSV."""
        return self.write(f"inbox/{feed}/{name}", as_csv(content) if isinstance(content, list) else content)

    def send(self, feed, name, content):
        self.drop(feed, name, content)
        return self.lake.run()

    def rows(self, query, at=None):
        with self.lake.sql(query, at=at) as rows:
            return rows.fetchall()

    def one(self, query, at=None):
        [(value,)] = self.rows(query, at)
        return value

    def files(self, state):
        return sorted(delivery.file for delivery in self.lake.deliveries(state=state))

    def cli(self, *arguments, code=0):
        """Run a command in this process; `code` is the exit status it must give."""
        output = cli("-C", self.root, *arguments)
        assert output.code == code, output.text
        return output


def storage_in(folder):
    return Storage(DiskStore(folder), folder)


@contextlib.contextmanager
def without_write_access(folder):
    paths, user = [folder, *folder.rglob("*")], os.geteuid()
    for path in paths:
        path.chmod(0o555)
    os.seteuid(user or 65534)  # No mode stops root.
    try:
        yield
    finally:
        os.seteuid(user)
        for path in paths:
            path.chmod(0o755)


def cli(*arguments):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    return Said(code, out.getvalue(), err.getvalue())


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
