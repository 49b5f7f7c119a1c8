"""What a sender is told, in an alert or on its page, shows nothing of another."""

import socket
from email import message_from_bytes, policy

import pytest
from integration_parts import add_settings, needs, recipe
from vendors import SMALL, define_sales, drop_day, unmount

pytestmark = pytest.mark.slow

SENDERS = {"north": {"publisher": "n&b=1/ü@example.org"}, "zebra": {"publisher": "z@example.org"}, "mute": {}}
NORTH, ZEBRA = "/?to=n%26b%3D1%2F%C3%BC%40example.org", "/?to=z%40example.org"


def heard(receiver):
    return [
        (request[0], alert["subject"])
        for request, alert in zip(receiver.requests, receiver.bodies, strict=True)
    ]


def test_each_publisher_hears_of_its_own_sender_and_a_failure_delays_no_other(project, receiver):
    define_sales(
        project, {"notify": receiver.url + "/?to={publisher}"}, senders=SENDERS, publisher="us@example.org"
    )
    for sender in (*SENDERS, "stranger"):
        drop_day(project, sender, 1, 500)
    drop_day(project, "north", 2, 600)
    receiver.statuses = [500]
    assert "not sent for sales/north: the server answered HTTP 500" in project.cli("run", code=3).err
    del receiver.requests[0]  # The one that failed.
    assert heard(receiver) == [(ZEBRA, "sales/zebra/2025-03-01.csv")]
    project.lake.run()
    project.lake.run()
    assert heard(receiver)[1:] == [(NORTH, f"sales/north/2025-03-0{day}.csv") for day in (1, 2)]
    assert (receiver.bodies[0]["sender"], receiver.bodies[0]["publisher"]) == ("zebra", "z@example.org")
    assert "sum(qty) is 500" in receiver.bodies[0]["reason"]


def test_lateness_is_per_sender_and_a_fault_is_told_only_inside(project, receiver, monkeypatch):
    unmount(monkeypatch, "share/")
    listed = {"north": {"files": "share/north/*.csv"}, "zebra": {}, "idle": {"active": False}}
    targets = [receiver.url + "/us", {"url": receiver.url + "/north", "senders": "north"}]
    define_sales(project, {"notify": targets}, senders=listed, expect_every="0s")
    project.lake.run()
    project.lake.run()
    assert heard(receiver) == [
        *(("/us", f"sales/{name}") for name in ("north", "zebra", "north")),
        ("/north", "sales/north"),
    ]
    assert "share/north/*.csv cannot be read" in receiver.bodies[2]["reason"]
    assert len({alert["id"] for alert in receiver.bodies[:3]}) == 3


OF_ALL = "select max(sku) as sku, sum(qty) as qty from refined.sales"
CROSSING = {
    "a key": ({"key": ["qty"]}, None),
    "a model": ({}, [{"name": "against zebra", "expect": "qty < 10"}]),
    "a query": (
        {
            "checks": [
                {"query": "select * from refined.sales where qty < (select sum(qty) from refined.sales)"}
            ]
        },
        None,
    ),
    "an aggregate": ({"checks": [{"expect": "(select sum(qty) from refined.sales) < 10"}]}, None),
}


@pytest.mark.parametrize("cause", CROSSING)
def test_a_hold_that_involves_others_is_told_in_general_terms(project, receiver, cause):
    feed, model_checks = CROSSING[cause]
    targets = [receiver.url + "/us", {"url": receiver.url + "/north", "senders": "north"}]
    define_sales(project, {"notify": targets}, senders=SENDERS, **feed)
    if model_checks:
        project.model("serving.total", OF_ALL, checks=model_checks)
    drop_day(project, "zebra", 1, 7, sku="zebra")
    project.lake.run()
    drop_day(project, "north", 1, 7)
    [held] = project.lake.run().held
    inside, outside = receiver.bodies
    assert inside["reason"] == held.reason
    assert outside["reason"] in (
        "some of its keys are already published",
        "it fails a check against other data",
    )
    assert "zebra" in project.cli("show", held.ref).out or cause == "an aggregate"
    for ref in (held.ref, "sales/north", "sales", *(["serving.total"] if model_checks else [])):
        page = project.cli("show", ref, "--html").out
        assert "zebra" not in page and "sum(qty) from" not in page
        assert ref != held.ref or outside["reason"] in page


def test_the_page_keeps_the_senders_own_failures_but_not_a_persons_words(project, receiver):
    define_sales(
        project, {"notify": {"url": receiver.url, "senders": "north"}}, senders=SENDERS, checks=[SMALL]
    )
    drop_day(project, "north", 1, 500)
    project.lake.run()
    assert "sum(qty) is 500" in project.cli("show", "sales/north/2025-03-01.csv", "--html").out
    project.lake.recall("sales/north/2025-03-01.csv", reason="zebra is cheaper")
    assert [alert["event"] for alert in receiver.bodies] == ["held", "recalled"]
    assert (
        "zebra" not in str(receiver.bodies) + project.cli("show", "sales/north/2025-03-01.csv", "--html").out
    )


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("mailto://{publisher}", "cannot name the server"),
        ("mailto://example.org?to={publisher}", "a sender's own `publisher`"),
        ({"url": "https://example.org", "senders": "nroth"}, "Did you mean `north`"),
    ],
)
def test_a_target_that_no_sender_could_hear_is_refused(project, target, message):
    define_sales(project, {"notify": [target]}, senders={"north": {}})
    assert message in project.cli("status", code=2).err


@needs("apprise", "aiosmtpd")
def test_the_recipe_mails_each_vendor(project, receiver, monkeypatch):
    from aiosmtpd.controller import Controller

    mails = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(
                (envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)["Subject"])
            )
            return "250 OK"

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("SMTP_URL", f"mailto://127.0.0.1:{port}?from=lake@example.org")
    monkeypatch.setenv("NORTH_WEBHOOK", receiver.url)
    addresses = {"north": "North Ltd", "south": "South Ltd <s+data@example.org>"}
    for publishers in (addresses, addresses | {"north": "n@example.org"}):
        define_sales(project, senders={name: {"publisher": text} for name, text in publishers.items()})
        add_settings(project, *recipe("scheduling.md", "Telling a sender", "yaml"))
        for name in publishers:
            drop_day(project, name, 1, 500)
        server = Controller(Inbox(), hostname="127.0.0.1", port=port)
        server.start()
        try:
            project.lake.run()
        finally:
            server.stop()
    assert mails == [
        (["s+data@example.org"], "project: sales/south/2025-03-01.csv is held"),
        (["n@example.org"], "project: sales/north/2025-03-01.csv is held"),
    ]
    assert [alert["sender"] for alert in receiver.bodies] == ["north"]
