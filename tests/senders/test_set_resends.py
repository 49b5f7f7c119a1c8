"""What is sent again: sets that were dropped, names that recur, and markers and sidecars that are stale."""

import hashlib
import os
from itertools import count

import pytest
from gating import zipped

from lakegate import UsageError

pytestmark = pytest.mark.slow

IDS = {"columns": {"id": "int"}}
LATEST = {**IDS, "mode": "replace"}
BY_DAY = r"regexp_extract(_file, '\d+')"
DATED = {"sets": {"nightly": {"feeds": ["orders", "lines"], "match": BY_DAY}}}
SAME_NAMES = {"sets": {"nightly": {"feeds": ["orders", "lines"]}}}
MD5 = {**IDS, "control": {"sidecar": {"suffix": ".md5", "pattern": "(?P<md5>[0-9a-f]{32})"}}}
SECONDS = count(1)


def send(project, files):
    """Write each file anew, even if it is unchanged. A number stands for a file with that one id."""
    for path, content in files.items():
        written = project.write(f"inbox/{path}", f"id\n{content}\n" if isinstance(content, int) else content)
        os.utime(written, (0, next(SECONDS)))
    return project.lake.run()


def ids(project, *feeds):
    return [[id for (id,) in project.rows(f"select id from refined.{feed} order by 1")] for feed in feeds]


def both(project):
    return ids(project, "orders", "lines")


def in_parts(ready):
    return {"sets": {"dump": {"feeds": "stock", "match": BY_DAY, "ready": ready}}}


def test_a_dropped_set_returns_with_its_unchanged_members_but_not_on_a_touch(project):
    project.define(DATED, orders=IDS, lines=IDS)
    send(project, {"orders/1": 1, "lines/1": 9})
    project.lake.recall("lines/1", "wrong")
    send(project, {"orders/1": 1, "lines/1": 9})
    assert (both(project), project.files("waiting")) == ([[], []], [])
    assert "sent again, even if unchanged" in send(project, {"lines/1": 1}).deliveries[0].reason
    with pytest.raises(UsageError, match="is recalled"):
        project.lake.approve("orders/1", "it was sound")
    send(project, {"orders/1": 1})
    assert both(project) == [[1], [1]]


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [({"stock/1c": 3}, {"1.ok": ""}, [3]), ({"stock/1a": 3, "1.ok": ""}, {"stock/1b": 2}, [2, 3])],
    ids=["new names need a new marker", "old names need the other parts"],
)
def test_a_dropped_set_does_not_return_in_part(project, first, last, expected):
    project.define(in_parts("inbox/*.ok"), stock=LATEST)
    send(project, {"stock/1a": 1, "stock/1b": 2, "1.ok": ""})
    project.lake.recall("stock/1a", "wrong")
    assert not send(project, first).published
    send(project, last)
    assert ids(project, "stock") == [expected]


@pytest.mark.parametrize(
    ("ready", "marker"),
    [
        ("inbox/*/*.ok", "north/1.ok"),
        (["inbox/north/done/*.ok", "inbox/south/done/*.ok"], "north/done/1.ok"),
    ],
)
def test_a_marker_in_a_senders_folder_is_its_own(project, ready, marker):
    feed = {**IDS, "files": "inbox/{sender}/*.csv", "senders": {"north": {}, "south": {}}}
    project.define(in_parts(ready), stock=feed)
    result = send(project, {"north/1.csv": 1, "south/1.csv": 2, marker: ""})
    assert ids(project, "stock") == [[1]]
    assert "north" not in next(one.reason for one in result.deliveries if one.state == "waiting")


def test_recurring_names_stay_in_step(project):
    project.define(SAME_NAMES, orders=LATEST, lines=LATEST)
    send(project, {"orders/x": 1, "lines/x": "id\nbad\n"})
    send(project, {"lines/x": 1})
    assert both(project) == [[1], [1]]
    send(project, {"lines/x": 2})
    assert both(project) == [[1], [1]]
    send(project, {"orders/x": 1})
    assert both(project) == [[1], [2]]
    send(project, {"orders/x": 1})
    send(project, {"orders/x": 3, "lines/x": 3})
    assert (both(project), project.files("waiting")) == ([[3], [3]], [])


def test_two_files_of_one_name_are_not_paired_by_chance(project):
    project.define(SAME_NAMES, orders=LATEST, lines=LATEST)
    [alone] = send(project, {"lines/x": 1}).deliveries
    assert not send(project, {"orders/x": 2, "lines/x": 2}).published
    project.lake.reject(alone.id, "its orders never came")
    assert both(project) == [[2], [2]]


def test_a_late_member_takes_its_sets_place(project):
    project.define(DATED, orders=LATEST, lines=LATEST)
    for files in ({"orders/1": 1}, {"orders/2": 2, "lines/2": 2}, {"lines/1": 1}):
        send(project, files)
    assert both(project) == [[2], [2]]


def test_approving_a_further_part_does_not_complete_its_set(project):
    project.define(DATED, orders=IDS, lines=IDS)
    [held] = send(project, {"orders/1a": 1, "orders/1b": 2}).held
    assert not project.lake.approve(held.ref, "it has two parts").published
    send(project, {"lines/1": 1})
    assert both(project) == [[1, 2], [1]]


def test_a_corrected_archive_corrects_every_feed_that_read_it(project):
    feeds = {name: {**IDS, "files": "inbox/*.zip", "read": {"member": name}} for name in ("orders", "lines")}
    project.define(SAME_NAMES, **feeds)
    send(project, {"a.zip": zipped({"orders": "id\n1\n", "lines": "id\n1\n"})})
    project.lake.recall(
        "orders/a.zip", "wrong", replace_with=zipped({"orders": "id\n2\n", "lines": "id\n3\n"})
    )
    assert both(project) == [[2], [3]]


def test_a_new_file_waits_for_a_sidecar_of_its_own(project):
    rows = {"sidecar": {"suffix": ".n", "pattern": r"(?P<rows>\d+)"}}
    project.define(f={**LATEST, "control": rows})
    send(project, {"f/a": 1, "f/a.n": "1"})
    assert "a.n has not come" in send(project, {"f/a": 2}).deliveries[0].reason
    assert send(project, {"f/a.n": "1"}).published
    send(project, {"f/a.n": "1"})
    assert send(project, {"f/a": 3}).published


def test_a_rejected_file_is_judged_again_with_another_sidecar(project):
    project.define(f=MD5)
    send(project, {"f/a": 1, "f/a.md5": "0" * 32})
    project.lake.reject("f/a", "a wrong checksum")
    assert not send(project, {"f/a": 1, "f/a.md5": "0" * 32}).held
    assert send(project, {"f/a": 1, "f/a.md5": hashlib.md5(b"id\n1\n").hexdigest()}).published
