"""What needs neither a server nor GnuPG."""

import errno
import os

import pytest

from lakegate.project import load_project
from lakegate.storage.globs import sender_of_folder, split_glob


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sftp://us:hunter2@127.0.0.1/out/*.csv", "may not hold a password"),
        ("SFTP://us:hunter2@x@127.0.0.1/out/*.csv", "write an SFTP URL like"),
        ("sftp://us:hunter2/x@127.0.0.1/out/*.csv", "write an SFTP URL like"),
        ("sftp://us@127.0.0.1:out/*.csv", "write an SFTP URL like"),
        ("sftp://us@{sender}.invalid/out/*.csv", "only in an SFTP URL's path"),
    ],
)
def test_a_bad_url_is_refused_wherever_it_stands_and_not_repeated(project, url, cause):
    for settings, feed in [
        ({}, {"files": url}),
        ({}, {"files": [], "senders": {"west": {"files": url}}}),
        ({"sets": {"nightly": {"feeds": ["sales"], "ready": url}}}, {}),
    ]:
        project.define(settings, sales=feed)
        said = " ".join(project.cli("run", code=2).text.split())
        assert "lakegate.yaml:" in said and cause in said and "hunter2" not in said


def test_a_sender_keeps_the_feeds_settings_but_never_half_a_login(project):
    senders = {
        "west": {"sftp": {"key_file": "west"}, "pgp": {"signed_by": "west.asc"}},
        "east": {"pgp": {}},
    }
    shared = {"sftp": {"password": "p", "known_hosts": "hosts"}, "pgp": {"key_file": "k", "passphrase": "q"}}
    project.define(sales={"files": "inbox/{sender}/*", "senders": senders, **shared})
    feed = load_project(project.root).feeds["sales"]
    sftp, pgp = feed.for_sender("west").sftp, feed.for_sender("west").pgp
    assert (sftp.key_file, sftp.password, sftp.known_hosts) == ("west", None, "hosts")
    assert (pgp.key_file, pgp.passphrase, pgp.signed_by) == ("k", "q", ("west.asc",))
    assert not feed.for_sender("east").pgp.is_set


def test_the_brackets_of_an_address_are_no_wildcard():
    assert split_glob("sftp://us@[::1]:22/out/*.csv") == ("sftp://us@[::1]:22/out/", "*.csv")


@pytest.mark.parametrize(
    ("pattern", "folder", "sender"),
    [
        ("in/{sender}/*.csv", "north/", "north"),
        ("in/*/from_{sender}/**/*.csv", "2026/from_north/a/", "north"),
        ("in/*/from_{sender}/*.csv", "2026/", ""),
        ("in/*/{sender}.csv", "2026/", ""),
    ],
)
def test_a_folder_names_its_sender_if_it_can(pattern, folder, sender):
    assert sender_of_folder(pattern, folder) == sender


def test_a_folder_on_disk_that_cannot_be_listed_is_reported_and_the_rest_taken(project, monkeypatch):
    project.define(sales={"files": "inbox/{sender}/*.csv"})
    for sender in ("north", "south", "lost+found"):
        project.drop(sender, "a.csv", f"shop\n{sender}\n")
    scandir = os.scandir

    def refusing(path="."):  # Permissions would not stop root.
        if "inbox/south" in str(path) or "lost+found" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    result = project.lake.run()
    assert [report.file for report in result.published] == ["north/a.csv"]
    assert result.skipped == (("inbox/south/", "the folder cannot be listed: Permission denied"),)
    assert result.needs_decision
