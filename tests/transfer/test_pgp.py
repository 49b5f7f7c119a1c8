import gzip
import hashlib
import json
import os
import tempfile
from contextlib import closing

import pytest
from integration_parts import Receiver
from transfer.programs import SECRET, Gnupg, assert_secret_is_nowhere

import lakegate
from lakegate.pipeline.context import open_context
from lakegate.project.transfer import Pgp
from lakegate.readers import Unreadable
from lakegate.readers.pgp import open_keyring
from lakegate.units import Digests

pytestmark = pytest.mark.slow

OURS = {"key_file": "keys/ours"}
SIGNED = {"signed_by": "keys/vendor.pub"}
LONG_AGO = "--faked-system-time=20200201T000000"


@pytest.fixture(scope="module")
def gpg():
    with closing(Gnupg()) as gnupg:
        yield gnupg


@pytest.fixture(autouse=True)
def keys(project, gpg):
    project.write("keys/ours", gpg.secret_key("ours"))
    project.write("keys/vendor.pub", gpg.public_key("vendor", "--armor"))


def rows(number):
    return f"id,name\n{number},café\n".encode()


def stored(project):
    return sorted(path.read_bytes() for path in project.root.glob("lake/raw/*/*"))


def test_every_form_that_gnupg_writes_is_read(project, gpg):
    project.write("keys/ours", gpg.secret_key("ours", "-a") + gpg.secret_key("rsa", "-a"))
    project.define(sales={"pgp": OURS})
    forms = [
        *([], ["--armor"], ["-z0"], ["--compress-algo=bzip2"], ["--compress-algo=zip"], ["--textmode"]),
        *(["--throw-keyids"], ["-r", "stranger@"], ["-su", "stranger@"], ["-asu", "vendor@"]),
    ]
    sent = [(form, key) for form in forms for key in ("ours", "rsa")]
    for number, (form, key) in enumerate(sent):
        project.drop("sales", f"{number}.csv.gpg", gpg.encrypt(rows(number), *form, to=key))
    project.drop("sales", "z.csv.gz.gpg", gpg.encrypt(gzip.compress(rows(len(sent)))))
    assert not project.lake.run().held
    assert sorted(project.rows("SELECT id::INT, name FROM refined.sales")) == [
        (number, "café") for number in range(len(sent) + 1)
    ]


def test_a_strangers_file_is_verified_once_its_sender_is_listed(project, gpg):
    feed = {"files": "inbox/sales/{sender}/*", "pgp": OURS}
    project.define(sales=feed | {"senders": {"north": {}}})
    project.send("sales", "south/a.gpg", gpg.encrypt(rows(1)))
    project.define(sales=feed | {"senders": {"north": {}, "south": {"pgp": SIGNED}}})
    project.lake.run()
    assert project.lake.show("sales/south/a.gpg").reason.startswith("pgp: ")


def test_signed_files_and_keys_of_every_kind_are_accepted(project, gpg):
    project.write("keys/locked", gpg.secret_key("locked", "--armor"))
    project.write("keys/expired", gpg.secret_key("expired"))
    project.write("keys/rsa.pub", gpg.public_key("rsa"))
    both = OURS | {"signed_by": ["keys/vendor.pub", "keys/rsa.pub"]}
    cases = [
        (both, gpg.encrypt(rows(1), signer="vendor")),
        (both, gpg.encrypt(rows(1), "--armor", signer="rsa")),
        (both, gpg.encrypt(rows(1), "-u", "stranger@", signer="vendor")),
        *((SIGNED, gpg(form, "-u", "vendor@", data=rows(1))) for form in ("-s", "-sa", "--clearsign")),
        ({"key_file": "keys/locked", "passphrase": SECRET}, gpg.encrypt(rows(1), to="locked")),
        (OURS | {"passphrase": "needless"}, gpg.encrypt(rows(1))),
        (SIGNED, gpg("-su", "vendor@", "--compress-algo=bzip2", data=rows(1))),
        (SIGNED, gpg("-su", "vendor@", "--compress-algo=zlib", data=rows(1))),
        ({"key_file": "keys/expired"}, gpg.encrypt(rows(1), LONG_AGO, to="expired")),
        ({"passphrase": SECRET}, gpg("--symmetric", data=rows(1), passphrase=SECRET)),
    ]
    project.define(**{f"f{number}": {"pgp": pgp} for number, (pgp, _) in enumerate(cases)})
    for number, (_, content) in enumerate(cases):
        project.drop(f"f{number}", "a", content)
    assert not project.lake.run().held
    assert [project.lake.fetch(f"f{number}/a").read_bytes() for number in range(len(cases))] == [rows(1)] * 12


def test_a_file_that_fails_is_kept_as_it_came_and_held_with_its_cause(project, gpg):
    project.write("keys/locked", gpg.secret_key("locked"))
    project.write("keys/expired.pub", gpg.public_key("expired"))
    sound, locked = gpg.encrypt(rows(1)), gpg.encrypt(rows(1), to="locked")
    signed, clear = gpg("-su", "vendor@", data=rows(1)), gpg("--clearsign", "-u", "vendor@", data=rows(1))
    cases = [
        (OURS, gpg.encrypt(rows(1), to="stranger"), "not in `pgp.key_file`"),
        (OURS, sound[:-5], "damaged or cut short"),
        (OURS, sound[:50], "damaged or cut short"),
        (OURS, sound + sound, "several PGP messages"),
        (OURS, gpg.encrypt(rows(1), "-a") * 2, "several PGP messages"),
        (OURS, gpg.encrypt(rows(1), "--rfc2440", "--cipher-algo=CAST5"), "without an integrity check"),
        (OURS, rows(1), "not encrypted"),
        (OURS, b"", "not encrypted"),
        (OURS, signed, "not encrypted"),
        (OURS, gpg("--store", data=rows(1)), "not encrypted"),
        (OURS | SIGNED, sound, "not signed"),
        (OURS | SIGNED, gpg.encrypt(rows(1), signer="stranger"), "not in `pgp.signed_by`"),
        (OURS | SIGNED, gpg.encrypt(rows(1), signer="ours"), "not in `pgp.signed_by`"),
        (SIGNED, rows(1), "not signed"),
        (SIGNED, clear.replace(b"1,caf", b"7,caf"), "does not match"),
        (SIGNED, clear * 2, "several PGP messages"),
        (SIGNED, signed * 2, "several PGP messages"),
        (SIGNED, gpg("-sau", "vendor@", data=rows(1)) * 2, "several PGP messages"),
        (SIGNED, sound, "Set `pgp.key_file`"),
        ({"signed_by": "keys/expired.pub"}, gpg(LONG_AGO, "-su", "expired@", data=rows(1)), "has expired"),
        ({"signed_by": "keys/none"}, signed, "keys/none, in `pgp.signed_by`, cannot be read"),
        ({"signed_by": "lakegate.yaml"}, signed, "no key from lakegate.yaml"),
        ({"key_file": SECRET}, sound, "`pgp.key_file` cannot be read"),
        ({"key_file": "keys/vendor.pub"}, sound, "no secret key"),
        ({"key_file": "keys/locked"}, locked, "missing or wrong"),
        ({"key_file": "keys/locked", "passphrase": f"{SECRET}!"}, locked, "missing or wrong"),
    ]
    project.define(good={"pgp": OURS}, **{f"f{n}": {"pgp": pgp} for n, (pgp, _, _) in enumerate(cases)})
    project.drop("good", "a", sound)
    for number, (_, content, _) in enumerate(cases):
        project.drop(f"f{number}", "a", content)
    said = [project.cli("run", code=3), project.cli("status", code=3), project.cli("log", "--json")]
    reports = {report.feed: report for report in project.lake.deliveries()}
    assert reports["good"].state == "published"
    for number, (_, content, cause) in enumerate(cases):
        report = reports[f"f{number}"]
        assert report.state == "held" and cause in report.reason, number
        assert [check.name for check in report.checks] == ["pgp"]
        assert project.lake.fetch(report.ref).read_bytes() == content
    with pytest.raises(lakegate.RefusedError):
        project.lake.approve("f6/a", "it looks fine")
    verification = project.lake.verify()
    assert verification.ok and not verification.notes
    assert len(stored(project)) == len(cases) + 2  # The good file, as it came and decrypted.
    assert_secret_is_nowhere(project, said)


@pytest.mark.parametrize("settings", [OURS, SIGNED])
def test_no_cut_or_changed_byte_gives_other_content(project, gpg, settings):
    sound = gpg.encrypt(rows(1)) if settings == OURS else gpg("-su", "vendor@", data=rows(1))
    damaged = [sound[:at] for at in range(0, len(sound), 3)]
    damaged += [sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :] for at in range(0, len(sound), 3)]
    outcomes = set()
    with open_keyring(project.root, Pgp(**settings)) as keyring:
        for content in (sound, *damaged):
            try:
                with keyring.decrypted(project.write("file", content), lambda size: None) as stream:
                    outcomes.add(stream.read())
            except Unreadable:
                outcomes.add(None)
    assert outcomes == {rows(1), None}


def test_a_hold_is_announced_once_and_lifted_by_mending_the_passphrase(project, gpg, monkeypatch):
    project.write("keys/locked", gpg.secret_key("locked"))
    monkeypatch.setenv("PASSPHRASE", "wrong")
    with closing(Receiver()) as receiver:
        pgp = {"key_file": "keys/locked", "passphrase": "${PASSPHRASE}"}
        project.define({"notify": [receiver.url]}, sales={"pgp": pgp})
        assert project.send("sales", "a.gpg", gpg.encrypt(rows(1), to="locked")).held
        before = project.cli("log", "--json").json, sorted(project.root.glob("lake/*/*/*"))
        again = project.lake.run()
        assert (again.deliveries, again.still_held, len(receiver.bodies)) == ((), 1, 1)
        assert (project.cli("log", "--json").json, sorted(project.root.glob("lake/*/*/*"))) == before
        monkeypatch.setenv("PASSPHRASE", SECRET)
        said = project.cli("run")
    assert project.files("published") == ["a.gpg"] and "hunter2" not in json.dumps(receiver.bodies)
    assert_secret_is_nowhere(project, [said])


def test_a_hold_follows_pgp_being_set_and_removed(project, gpg):
    project.define(sales={})
    forms = [gpg.encrypt(rows(1)), gpg.encrypt(rows(2), "-a"), gpg.encrypt(rows(3), to="rsa")]
    for number, content in enumerate(forms):
        project.drop("sales", f"{number}.gpg", content)
    assert ["Set `pgp`" in report.reason for report in project.lake.run().held] == [True] * 3
    project.define(sales={"pgp": OURS})
    project.send("sales", "plain.csv", rows(4))
    assert project.files("published") == ["0.gpg", "1.gpg"]
    project.define(sales={})
    assert [report.file for report in project.lake.run().published] == ["plain.csv"]


def test_the_lake_keeps_one_plain_copy_and_replays_without_the_key(project, gpg):
    shared = {"files": "inbox/both/*", "pgp": OURS, "columns": {"name": "text"}}
    project.define({"retain": "0s"}, one=shared, two=shared)
    sent = gpg.encrypt(rows(1))
    project.drop("both", "a.gpg", sent)
    assert len(project.lake.run(dry_run=True).published) == 2 and not stored(project)
    assert len(project.lake.run().published) == 2
    assert stored(project) == sorted([sent, rows(1)])
    with open_context(project.root) as context, context.catalog.read() as state:
        [batch] = state.batches("two", ["published"])
    assert batch.sent == Digests(len(sent), hashlib.md5(sent).hexdigest(), hashlib.sha256(sent).hexdigest())
    project.lake.gc()
    assert stored(project) == [rows(1)] and project.lake.verify().collectable == 0
    (project.root / "keys/ours").unlink()
    project.define(one=shared | {"derive": {"loud": "upper(name)"}}, two=shared)
    project.lake.run()
    assert project.one("SELECT loud FROM refined.one") == "CAFÉ"
    assert project.rows("SELECT name FROM raw.two") == [("café",)]
    assert project.lake.verify(rebuild=True).ok


def test_gc_keeps_the_encrypted_file_while_another_feed_holds_it(project, gpg):
    files = {"files": "inbox/both/*"}
    project.define({"retain": "0s"}, one=files | {"pgp": OURS}, two=files | {"pgp": {"key_file": "later"}})
    project.send("both", "a.gpg", gpg.encrypt(rows(1)))
    project.lake.gc()
    project.write("later", gpg.secret_key("ours"))
    assert [report.feed for report in project.lake.run().published] == ["two"]


def test_a_sound_resend_replaces_the_files_that_failed(project, gpg):
    project.define(sales={"pgp": OURS})
    for content in (gpg.encrypt(rows(1))[:-9], gpg.encrypt(rows(1), to="stranger"), gpg.encrypt(rows(1))):
        project.send("sales", "a.gpg", content)
    assert sorted(report.state for report in project.lake.deliveries()) == [
        "published",
        "replaced",
        "replaced",
    ]


def test_recalled_content_does_not_return_by_being_encrypted_again(project, gpg):
    project.define(sales={"pgp": OURS})
    project.send("sales", "a.gpg", gpg.encrypt(rows(1)))
    project.lake.recall("sales/a.gpg", "wrong prices")
    for _ in range(2):
        project.drop("sales", "a.gpg", gpg.encrypt(rows(1)))
        assert "the same as" in project.cli("run").text
    assert not project.files("published") and project.lake.verify(rebuild=True).ok
    project.cli("show", "sales/a.gpg")
    assert project.send("sales", "a.gpg", gpg.encrypt(rows(2))).published


def test_a_file_that_was_turned_down_for_being_plain_may_come_again_encrypted(project, gpg):
    project.define(sales={"pgp": OURS})
    project.send("sales", "a", rows(1))
    project.lake.reject("sales/a", "not encrypted")
    assert project.send("sales", "a", gpg.encrypt(rows(1))).published


def test_a_set_waits_with_the_part_that_fails_and_is_then_judged_whole(project, gpg):
    nightly = {"feeds": ["orders", "lines"], "match": "'all'", "ready": "inbox/done.ok"}
    lines = {"pgp": OURS, "checks": [{"expect": "count(*) = 2"}]}
    project.define({"sets": {"nightly": nightly}}, orders={"pgp": OURS}, lines=lines)
    project.drop("orders", "a", gpg.encrypt(rows(1)))
    project.drop("lines", "b", gpg.encrypt(rows(2)))
    project.drop("lines", "c", gpg.encrypt(rows(3), to="rsa"))
    project.write("inbox/done.ok", "")
    for _ in range(2):
        project.lake.run()
        assert (project.files("held"), project.files("waiting")) == (["c"], ["a", "b"])
    assert project.lake.verify(rebuild=True).ok
    assert ("c",) not in project.rows("SELECT DISTINCT _file FROM raw.lines")
    project.write("keys/ours", gpg.secret_key("ours") + gpg.secret_key("rsa"))
    project.lake.run()
    assert project.files("published") == ["a", "b", "c"] and project.lake.verify(rebuild=True).ok


def test_each_sender_has_its_own_signer(project, gpg):
    project.write("keys/rsa.pub", gpg.public_key("rsa"))
    senders = {"west": {"pgp": SIGNED}, "east": {"pgp": {"signed_by": "keys/rsa.pub"}}, "north": {"pgp": {}}}
    project.define(sales={"files": "inbox/{sender}/*", "pgp": OURS, "senders": senders})
    for number, sender in enumerate(("west", "east")):
        project.drop(sender, "a", gpg.encrypt(rows(number), signer="vendor"))
    project.send("north", "a", rows(2))
    assert (project.files("published"), project.files("held")) == (["north/a", "west/a"], ["east/a"])


def test_a_message_stops_at_the_limit_of_its_size(project, gpg):
    project.define({"limits": {"decompressed_size": "2MB"}}, sales={"pgp": OURS})
    sent = gpg.encrypt(b"id\n" + b"1\n" * 5_000_000)
    [held] = project.send("sales", "a.gpg", sent).held
    assert "limits.decompressed_size" in held.reason and stored(project) == [sent]


def test_a_run_that_fails_leaves_no_plain_bytes_and_no_keyring(project, gpg, monkeypatch, tmp_path_factory):
    project.define(sales={"pgp": OURS})
    sent = gpg.encrypt(rows(1))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("t")))

    def fail(plan):
        assert rows(1) in stored(project)
        raise lakegate.StorageError("the disk is full")

    with monkeypatch.context() as patched, pytest.raises(lakegate.StorageError):
        patched.setattr("lakegate.pipeline.run.judge", fail)
        project.send("sales", "a.gpg", sent)
    assert stored(project) == [sent] and not os.listdir(scratch)
    assert project.lake.run().published


def test_a_run_that_starts_again_after_a_repair_decrypts_once(project, gpg):
    project.define(sales={"pgp": OURS})
    project.model("serving.total", "SELECT count(name) AS n FROM refined.sales")
    project.send("sales", "a.gpg", gpg.encrypt(rows(1)))
    [table] = project.root.glob("lake/data/refined.sales/*")
    table.write_bytes(table.read_bytes()[::-1])
    assert project.send("sales", "b.gpg", gpg.encrypt(rows(2))).published
    assert stored(project).count(rows(2)) == 1 and project.one("SELECT n FROM serving.total") == 2
