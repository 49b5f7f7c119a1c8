import asyncio
import glob
import os
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from team.servers import free_port, wait_until
from transfer.programs import SECRET, FailingLink, Sshd, assert_secret_is_nowhere, ssh_key

from lakegate.project.transfer import Sftp
from lakegate.storage import Glob, Inboxes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with closing(Sshd(tmp_path_factory.mktemp("sshd"))) as server:
        yield server


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps the tests from the keys and agent of whoever runs them."""
    (tmp_path / "home/.ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return tmp_path / "home"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def put(path, content="id\n1\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def listed(root, url, **settings):
    """The names on offer, or the error's text."""
    with closing(Inboxes(root)) as inboxes:
        [listing] = inboxes.listed([Glob(url, Sftp(**settings))]).values()
    return str(listing) if isinstance(listing, Exception) else sorted(offer.name for offer in listing.offers)


def test_files_are_published_and_an_idle_run_lists_each_folder_once(project, sshd, out):
    feeds = {
        name: {"files": sshd.url(f"{out}/{{sender}}/{name}*.csv"), "sftp": sshd.login()}
        for name in ("orders", "lines")
    }
    project.define(**feeds)
    names = [f"{sender}/{feed}.csv" for sender in ("north", "south") for feed in feeds]
    for number, name in enumerate(names):
        put(out / name, f"id\n{number}\n")
    sshd.requests()
    assert sorted(report.file for report in project.lake.run().published) == sorted(names)
    requests = sshd.requests()
    assert requests.count("login") == 1
    assert [line for line in requests if line != "login" and not line.startswith("opendir")] == sorted(
        f'open "{out}/{name}" flags READ mode 0666' for name in names
    )
    assert not project.lake.run().deliveries
    assert sshd.requests() == ["login", *(f'opendir "{out}{end}"' for end in ("", "/north", "/south"))]
    assert not [thread for thread in threading.enumerate() if thread.name == "sftp"]


def test_a_glob_matches_as_it_does_on_disk(project, sshd, out):
    for name in (
        "a.csv",
        "b.txt",
        ".c.csv",
        "x/a.csv",
        "x/y/a.csv",
        "x/y/z/b.csv",
        ".h/a.csv",
        "w/y/é [1].csv",
    ):
        put(out / name)
    (out / "link.csv").symlink_to("a.csv")
    (out / "dangling.csv").symlink_to("nothing")
    (out / "folder.csv").mkdir()
    os.mkfifo(out / "pipe.csv")
    patterns = [
        "*",
        "*.csv",
        "**",
        "**/*.csv",
        "*/y/*",
        "*/**/?.csv",
        "**/y/**",
        "[wx]/*/*",
        "a.csv",
        ".*.csv",
    ]
    globs = [Glob(sshd.url(f"{out}/{pattern}"), Sftp(**sshd.login())) for pattern in patterns]
    with closing(Inboxes(project.root)) as inboxes:
        listings = inboxes.listed(globs)
    for pattern, remote in zip(patterns, globs, strict=True):
        on_disk = {
            name for name in glob.glob(pattern, root_dir=out, recursive=True) if (out / name).is_file()
        }
        assert on_disk and {offer.name for offer in listings[remote].offers} == on_disk, pattern


def test_a_link_to_a_folder_is_followed_but_not_in_circles(project, sshd, out):
    put(out / "x/a.csv")
    (out / "x/up").symlink_to("..")
    (out / "y").symlink_to("x")
    assert listed(project.root, sshd.url(f"{out}/*/*.csv"), **sshd.login()) == ["x/a.csv", "y/a.csv"]
    assert listed(project.root, sshd.url(f"{out}/**/*.csv"), **sshd.login()) == ["x/a.csv"]


def test_a_path_is_absolute_unless_it_starts_at_home(project, sshd):
    put(sshd.home / "lakegate-out/a.csv")
    assert listed(project.root, sshd.url("/~/lakegate-out/*.csv"), **sshd.login()) == ["a.csv"]
    assert listed(project.root, sshd.url("/~/*/a.csv"), **sshd.login()) == ["lakegate-out/a.csv"]
    assert "with /~/" in listed(project.root, sshd.url("/lakegate-out/*.csv"), **sshd.login())


def test_odd_names_are_taken_and_what_cannot_be_read_stops_only_itself(project, sshd, out):
    project.define(sales={"files": sshd.url(f"{out}/{{sender}}/*.csv"), "sftp": sshd.login()})
    for number, name in enumerate(
        [os.fsdecode(b"odd/caf\xe9.csv"), "odd/a\nb.csv", "shut/a.csv", "west/a.csv"]
    ):
        put(out / name, f"id\n{number}\n")
    (out / "shut").chmod(0)
    (out / "west/a.csv").chmod(0)
    result = project.lake.run()
    assert sorted(report.file for report in result.published) == ["odd/a\nb.csv", "odd/caf\\xe9.csv"]
    assert dict(result.skipped) == {
        sshd.url(f"{out}/shut/"): "the folder cannot be listed: Permission denied",
        sshd.url(f"{out}/west/a.csv"): "Permission denied",
    }
    (out / "shut").chmod(0o700)
    (out / "west/a.csv").chmod(0o600)
    result = project.lake.run()
    assert len(result.published) == 2 and not result.skipped


def test_each_failure_stops_one_sender_names_its_cause_and_shows_no_secret(project, sshd, out):
    put(out / "a.csv")
    project.write("keys/locked", sshd.locked_key.read_bytes())
    other = ssh_key(project.root / "keys/other")
    project.write("changed", f"[127.0.0.1]:{sshd.port} {other}")
    project.write("other_kind", f"[127.0.0.1]:{sshd.port} {ssh_key(project.root / 'keys/ecdsa', 'ecdsa')}")
    here = sshd.url(f"{out}/*.csv")
    cases = {
        "cannot be reached (Connection refused)": (sshd.url("/out/*.csv", free_port()), {}),
        "No such file or directory": (sshd.url(f"{out}/gone/*.csv"), {}),
        "refused the login": (here, {"key_file": "keys/other", "password": SECRET}),
        "`sftp.key_file` cannot be read": (here, {"key_file": SECRET}),
        "does not unlock it": (here, {"key_file": "keys/locked", "password": f"{SECRET}!"}),
        "is not a private key": (here, {"key_file": "keys/other.pub"}),
        f"add it: ssh-keyscan -p {sshd.port} 127.0.0.1 >> none": (here, {"known_hosts": "none"}),
        "has changed from the one in changed": (here, {"known_hosts": "changed"}),
        "has changed from the one in other_kind": (here, {"known_hosts": "other_kind"}),
    }
    senders = {
        f"bad{number}": {"files": f"{url}{'*' * number}", "sftp": sshd.login(**settings)}
        for number, (url, settings) in enumerate(cases.values())
    }
    senders["good"] = {"files": here, "sftp": sshd.login(key_file="keys/locked", password=SECRET)}
    project.define(sales={"files": [], "senders": senders})
    done = subprocess.run([sys.executable, "-m", "lakegate", "run"], cwd=project.root, capture_output=True)
    assert done.returncode == 3
    warned = [line.partition(b", sftp://")[0] for line in done.stderr.splitlines()]
    assert warned == [f"warning: the inbox of sales/bad{number}".encode() for number in range(len(cases))]
    assert [report.ref for report in project.lake.deliveries(state="published")] == ["sales/good/a.csv"]
    skipped = dict(project.lake.run().skipped)
    for cause, sender in zip(cases, senders.values(), strict=False):
        assert cause in skipped[sender["files"]]
    assert_secret_is_nowhere(project, [project.cli("run", *flags, code=3) for flags in ([], ["--json"])])


def test_sshs_own_key_and_hashed_known_hosts_are_the_default(project, sshd, out, home):
    put(out / "a.csv")
    url = sshd.url(f"{out}/*.csv")
    put(home / ".ssh/id_ed25519", sshd.key.read_bytes())
    put(home / ".ssh/config", "StrictHostKeyChecking no\nUserKnownHostsFile none\n")
    advice = listed(project.root, url).partition("add it: ")[2]
    subprocess.run(
        advice.replace("ssh-keyscan", "ssh-keyscan -H"), shell=True, check=True, capture_output=True
    )
    assert (home / ".ssh/known_hosts").read_text().startswith("|1|")
    assert listed(project.root, url) == ["a.csv"]


def test_sshs_agent_is_used(project, sshd, out, monkeypatch, tmp_path_factory):
    put(out / "a.csv")
    address = tmp_path_factory.mktemp("agent") / "s"
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(address.exists)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
            subprocess.run(["ssh-add", "-q", sshd.key], check=True)
            assert listed(project.root, sshd.url(f"{out}/*"), known_hosts=str(sshd.known_hosts)) == ["a.csv"]
        finally:
            agent.terminate()


def test_a_password_logs_in_but_a_keys_passphrase_is_never_sent(project, sshd, out):
    """OpenSSH takes passwords only for the machine's own accounts, so this server is the library's."""
    import asyncssh

    put(out / "a.csv")
    tried = []

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, user, password):
            tried.append(password)
            return (user, password) == ("us@example.com", SECRET)

    async def attempts():
        key = asyncssh.generate_private_key("ssh-ed25519")
        options = {"server_factory": Server, "server_host_keys": [key], "sftp_factory": True}
        async with asyncssh.listen("127.0.0.1", 0, **options) as server:
            project.write("hosts", f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}")
            url = f"sftp://us@example.com@127.0.0.1:{server.get_port()}{out}/*.csv"
            return [
                await asyncio.to_thread(
                    listed, project.root, url, known_hosts="hosts", password=SECRET, **key
                )
                for key in ({}, {"key_file": str(sshd.locked_key)})
            ]

    by_password, by_key = asyncio.run(attempts())
    assert by_password == ["a.csv"] and "refused the login" in by_key
    assert tried == [SECRET]


def test_silent_servers_are_waited_for_side_by_side(project, sshd, monkeypatch):
    monkeypatch.setattr("lakegate.storage.sftp_client.TIMEOUT", 2)
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    globs = [Glob(sshd.url("/out/*", end.getsockname()[1]), Sftp(**sshd.login())) for end in listeners]
    listings = {}
    with closing(Inboxes(project.root)) as inboxes:
        listing = threading.Thread(target=lambda: listings.update(inboxes.listed(globs)))
        listing.start()
        callers = [listener.accept()[0] for listener in listeners]
        for caller in callers:  # Each has greeted, and none has hung up yet.
            assert caller.recv(1000).startswith(b"SSH-2.0")
        for caller in callers:
            with pytest.raises(BlockingIOError):
                caller.recv(1, socket.MSG_DONTWAIT)
        listing.join()
    assert ["did not answer for 2 seconds" in str(error) for error in listings.values()] == [True] * 3
    for opened in (*callers, *listeners):
        opened.close()


@pytest.mark.parametrize(("stalls", "cause"), [(False, "was lost"), (True, "did not answer")])
def test_a_transfer_that_breaks_leaves_nothing_and_is_made_again(
    project, sshd, out, monkeypatch, stalls, cause
):
    monkeypatch.setattr("lakegate.storage.sftp_client.TIMEOUT", 3)
    put(out / "a.csv", "id\n" + "".join(f"{number}\n" for number in range(500_000)))
    project.drop("local", "b.csv", "id\n1\n")
    with closing(FailingLink(sshd.port, 2_000_000, stalls)) as link:
        project.write("hosts", f"127.0.0.1 {sshd.host_key}")
        login = sshd.login(known_hosts="hosts")
        project.define(local={}, sales={"files": sshd.url(f"{out}/*.csv", link.port), "sftp": login})
        result = project.lake.run()
    assert [report.file for report in result.deliveries] == ["b.csv"]
    assert cause in result.skipped[0][1] and project.lake.verify().collectable == 0
    project.define(local={}, sales={"files": sshd.url(f"{out}/*.csv"), "sftp": login})
    assert [report.rows_accepted for report in project.lake.run().published] == [500_000]


def test_files_of_any_size_arrive_whole_on_several_threads(project, sshd, out):
    sizes = [0, 1, 2**18 - 1, 2**18, 2**18 + 1, 2**22, 9_000_001]
    project.define(blobs={"files": sshd.url(f"{out}/*"), "sftp": sshd.login()})
    for size in sizes:
        put(out / str(size), random.Random(size).randbytes(size))
    project.lake.run()
    for size in sizes:
        assert project.lake.fetch(f"blobs/{size}").read_bytes() == (out / str(size)).read_bytes()


def test_a_file_that_shrinks_is_an_error_rather_than_a_short_file(project, sshd, out):
    put(out / "a.csv", "id\n1\n2\n")
    with closing(Inboxes(project.root)) as inboxes:
        [listing] = inboxes.listed([Glob(sshd.url(f"{out}/*"), Sftp(**sshd.login()))]).values()
        put(out / "a.csv", "id\n1\n")
        with pytest.raises(OSError, match="ended before"):
            listing.offers[0].checksum()


@pytest.mark.parametrize("settle", ["0s", "1s"])
def test_an_upload_is_left_whatever_the_servers_clock_says(project, sshd, out, settle):
    project.define(sales={"files": sshd.url(f"{out}/*.csv"), "sftp": sshd.login(), "settle": settle})
    put(out / "a.csv")
    done = threading.Event()

    def upload():
        while not done.wait(0.05):
            with (out / "a.csv").open("a") as file:
                file.write("2\n")
            os.utime(out / "a.csv", (0, 0))

    uploader = threading.Thread(target=upload)
    uploader.start()
    try:
        result = project.lake.run()
    finally:
        done.set()
        uploader.join()
    assert not result.deliveries and result.skipped[0][1] == "it is still being written"
    assert len(project.lake.run().published) == 1


def test_a_rewrite_within_the_second_of_the_listing_is_not_missed(project, sshd, out):
    with closing(Inboxes(project.root)) as inboxes:
        put(out / "a.csv", "id\n1\n")
        [listing] = inboxes.listed([Glob(sshd.url(f"{out}/*"), Sftp(**sshd.login()))]).values()
        [offer] = listing.offers
        offer.checksum()
        assert int(time.time()) > (out / "a.csv").stat().st_mtime
        put(out / "a.csv", "id\n2\n")
        assert offer.inbox.stamps([offer])[offer.path] != offer.stamp
