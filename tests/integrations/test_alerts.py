import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes, policy

import pytest
from integration_parts import REPOSITORY, add_settings, needs, recipe
from review_page import Visitor

import lakegate
from lakegate.sinks import update

pytestmark = pytest.mark.slow

ITEMS = {"columns": {"id": "int"}, "checks": [{"name": "few", "expect": "count(*) < 2"}]}
BAD = "id\n1\n2\n"


def heard(receiver):
    return [(alert["event"], alert["subject"]) for alert in receiver.bodies]


def test_a_hold_and_a_recall_are_each_sent_once(project, receiver):
    project.define({"notify": receiver.url}, items=ITEMS | {"publisher": "sales@example.org"})
    project.send("items", "good.csv", "id\n1\n")
    project.drop("items", "bad.csv", BAD)
    project.lake.run(dry_run=True)
    assert not receiver.bodies
    project.lake.run()
    project.lake.run()
    project.lake.recall("items/good.csv", reason="sent twice")
    project.lake.run()
    assert heard(receiver) == [("held", "items/bad.csv"), ("recalled", "items/good.csv")]
    held, recalled = receiver.bodies
    assert "few" in held["reason"] and held["publisher"] == "sales@example.org"
    assert recalled["text"] == "project: items/good.csv is recalled: sent twice"
    documented = (REPOSITORY / "docs/scheduling.md").read_text(encoding="utf-8")
    table = documented.split("### The JSON")[1].split("###")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == set(held)


def test_lateness_is_sent_once_for_each_missed_delivery(project, receiver):
    project.define({"notify": [{"url": receiver.url, "on": "late"}]}, items=ITEMS | {"expect_every": "0s"})
    for _ in range(2):
        project.lake.run()
    assert heard(receiver) == [("late", "items")]
    project.send("items", "bad.csv", BAD)
    assert heard(receiver) == [("late", "items")] * 2


@pytest.mark.parametrize("status", [500, 302])
def test_a_failed_send_waits_for_the_next_run_and_shows_no_secret(project, receiver, status):
    url = receiver.url.replace("://", "://robot:hunter2@") + "/hook/t0ps3cret"
    project.define({"notify": [url]}, items=ITEMS)
    for name in "ab":
        project.drop("items", f"{name}.csv", BAD + f"{ord(name)}\n")
    project.drop("items", "c.csv", "id\n5\n")
    receiver.statuses = [200, status]
    said = project.cli("run", code=3)
    assert f"HTTP {status}" in said.err and project.files("published") == ["c.csv"]
    project.cli("run")
    project.cli("run")
    assert heard(receiver) == [("held", "items/a.csv"), ("held", "items/b.csv")]
    assert receiver.requests[0][1]["Authorization"] == "Basic cm9ib3Q6aHVudGVyMg=="
    stored = b"".join(path.read_bytes() for path in (project.root / "lake").glob("catalog*"))
    assert not any(secret in said.text or secret.encode() in stored for secret in ("hunter2", "t0ps3cret"))


def test_an_unsent_alert_keeps_the_value_that_it_quotes_out_of_the_catalog(project, receiver):
    checks = [{"name": "steady", "drift": "count(*)", "per": "who", "within": "10%"}]
    project.define({"notify": receiver.url}, items={"columns": {"who": "text"}, "checks": checks})
    project.send("items", "a.csv", "who\nZq7marker\n")
    receiver.statuses = [500]
    assert project.send("items", "b.csv", "who\nZq7marker\nZq7marker\n").held and not receiver.bodies
    assert not any(b"Zq7marker" in path.read_bytes() for path in project.root.glob("lake/catalog*"))
    project.lake.run()
    assert ["Zq7marker" in alert["reason"] for alert in receiver.bodies] == [True]


@needs("openlineage", "sqlglot")
def test_with_nothing_due_a_run_takes_no_lease_and_loads_no_engine(project, receiver):
    sinks = {"notify": receiver.url, "exports": "duckdb", "openlineage": {"file": "lineage.jsonl"}}
    project.define(sinks, items=ITEMS | {"expect_every": "0s"})
    project.send("items", "good.csv", "id\n1\n")
    project.send("items", "bad.csv", BAD)
    script = (
        "import sys, lakegate; from lakegate.catalog import Catalog; Catalog.write = None\n"
        "lakegate.open(sys.argv[1]).run(); print('duckdb' in sys.modules)"
    )
    idle = subprocess.run([sys.executable, "-c", script, project.root], capture_output=True, text=True)
    assert (idle.stdout.strip(), idle.stderr) == ("False", "")


def test_an_unreachable_webhook_gives_its_cause(project, closed_port):
    project.define({"notify": f"http://127.0.0.1:{closed_port}/t0ps3cret"}, items=ITEMS)
    project.drop("items", "bad.csv", BAD)
    said = project.cli("run", code=3).err
    assert "refused" in said and "t0ps3cret" not in said


def test_concurrent_runs_mend_a_crash_and_send_once(project, receiver, monkeypatch):
    project.define({"notify": receiver.url}, items=ITEMS)
    project.lake.run()
    with monkeypatch.context() as patch:
        patch.setattr(update, "update_sinks", lambda *_: None)
        project.send("items", "bad.csv", BAD)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: lakegate.open(project.root).run(), range(4)))
    assert heard(receiver) == [("held", "items/bad.csv")]


def test_a_new_target_hears_what_is_held_but_no_history(project, receiver):
    project.define(items=ITEMS)
    project.send("items", "old.csv", BAD)
    project.lake.reject("items/old.csv", reason="no")
    project.send("items", "<!channel>.csv", BAD + "3\n")
    project.define({"notify": receiver.url}, items=ITEMS)
    project.lake.run()
    assert heard(receiver) == [("held", "items/<!channel>.csv")]
    assert "<!" not in receiver.bodies[0]["text"]


@pytest.mark.parametrize(
    "url", ["t0ps3cret", "https://", "https://example.org/t0ps3cret x", "http://a:t0ps3cret"]
)
def test_a_wrong_url_is_a_definition_error_that_does_not_repeat_it(project, url):
    project.define({"notify": [url]})
    said = project.cli("run", code=2).err
    assert "lakegate.yaml:3" in said and "t0ps3cret" not in said


@needs("apprise", "aiosmtpd")
def test_the_recipe_sends_mail_once_its_server_is_up(project, receiver, monkeypatch):
    from aiosmtpd.controller import Controller

    mails = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    project.define(items=ITEMS)
    add_settings(project, *recipe("scheduling.md", "Alerts", "yaml"))
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        monkeypatch.setenv("WEBHOOK_URL", receiver.url)
        monkeypatch.setenv("MAIL_URL", f"mailto://127.0.0.1:{port}?from=lake@example.org&to=data@example.org")
        project.send("items", "good.csv", "id\n1\n")
        project.send("items", "bad.csv", BAD)
        said = project.cli("recall", "items/good.csv", "--reason", "<b>wrong</b>\nBcc: x@example.org").err
    assert "target 2 was not sent" in said and "onnection" in said
    server = Controller(Inbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        project.lake.run()
        project.lake.run()
    finally:
        server.stop()
    [mail] = mails
    assert mail["Subject"] == "project: items/good.csv is recalled" and not mail["Bcc"]
    assert "<b>wrong</b>" in mail.get_body(["plain"]).get_content()
    assert "<b>" not in "".join(
        part.get_content() for part in mail.walk() if part.get_content_subtype() == "html"
    )
    assert len(receiver.bodies) == 2


def test_a_refused_alert_is_dropped_from_the_review_page(project, receiver):
    project.define({"notify": receiver.url + "/t0ps3cret"}, items=ITEMS)
    receiver.statuses = [400]
    project.send("items", "bad.csv", BAD)
    visitor = Visitor(project.lake)
    home = visitor.get("/")
    assert "t0ps3cret" not in home.response.text
    [address] = [link for link in home.all("a", "href") if link.startswith("/rejection")]
    assert (
        "Dropped 1 unsent message" in visitor.submit(visitor.get(address), action="reject", reason="x").text
    )
    assert not project.lake.status().behind


def test_a_refused_alert_blocks_no_other_and_shows_until_it_is_dropped(project, receiver):
    project.define({"notify": receiver.url}, items=ITEMS)
    receiver.statuses = [400, 400, 200, 400, 400]
    for name in "ab":
        project.send("items", f"{name}.csv", BAD + f"{ord(name)}\n")
    for name in "ab":
        project.lake.reject(f"items/{name}.csv", "wrong")
    assert heard(receiver) == [("held", "items/b.csv")]
    assert "lakegate reject notify:1" in project.cli("status", code=3).out.replace(f"-C {project.root} ", "")
    project.cli("reject", "notify:1", "--reason", "it will never take that one")
    project.cli("status")
    assert project.lake.log()[0].reason == "it will never take that one"
