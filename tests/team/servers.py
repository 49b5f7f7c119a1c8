"""Private servers on loopback: PostgreSQL, an S3 server that can be made to fail, and a TCP relay."""

import glob
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

PATIENCE = 120


def require(is_present, what):
    if not is_present:
        reason = f"{what} is not installed; .ci/services installs it"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Postgres:
    def __init__(self):
        found = glob.glob("/usr/lib/postgresql/*/bin/initdb") or list(filter(None, [shutil.which("initdb")]))
        require(found, "PostgreSQL")
        require(find_spec("psycopg"), "psycopg")
        self._programs = Path(max(found)).parent
        self._folder = tempfile.mkdtemp(prefix="lakegate-postgres-")
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._call(
            "initdb", "--username=tester", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C"
        )
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._call("pg_ctl", "start", f"--timeout={PATIENCE}", "--log=server.log", "-o", options)

    def crash(self):
        self._call("pg_ctl", "stop", "--mode=immediate")

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://tester:hunter2@127.0.0.1:{port or self.port}/{database}?sslmode=disable"

    def new_database(self, options=""):
        name = f"lake_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return name

    def execute(self, sql, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def end_sessions(self, database, only_the_lease=False):
        holds_lease = "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
        self.execute(
            f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            f"WHERE datname = '{database}' AND {holds_lease if only_the_lease else 'true'}"
        )

    def _call(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", self._folder]
        subprocess.run(command, check=True, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL)


class Relay:
    """Passes bytes to a port. Once armed, it cuts the connection at the next COMMIT after a marker."""

    def __init__(self, port):
        self.target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._marker = None
        self.cuts = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def arm(self, marker, delivers, then=lambda: None):
        """If it `delivers`, the server commits and only its answer is lost."""
        self._marker, self._delivers, self._then = marker, delivers, then

    def close(self):
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    client.close()
                    continue
                cut, answered = threading.Event(), threading.Event()
                for pump in (self._up, self._down):
                    threading.Thread(target=pump, args=(client, server, cut, answered), daemon=True).start()

    def _up(self, client, server, cut, answered):
        is_marked = False
        with suppress(OSError):
            while data := client.recv(1 << 16):
                is_marked = is_marked or bool(self._marker and self._marker in data)
                if is_marked and b"COMMIT\0" in data:
                    self._marker = None
                    self.cuts += 1
                    cut.set()
                    if self._delivers:
                        server.sendall(data)
                        answered.wait(PATIENCE)
                    self._then()
                    break
                server.sendall(data)
        _hang_up(client, server)

    def _down(self, client, server, cut, answered):
        with suppress(OSError):
            while (data := server.recv(1 << 16)) and not cut.is_set():
                client.sendall(data)
        answered.set()
        if not cut.is_set():
            _hang_up(client)


def _hang_up(*sockets):
    for opened in sockets:
        with suppress(OSError):
            opened.shutdown(socket.SHUT_RDWR)
        opened.close()


class S3:
    """moto's server. It records opened request, and answers 503 to those that `failing` picks."""

    def __init__(self):
        require(find_spec("moto") and find_spec("flask_cors"), "moto")
        require(find_spec("obstore"), "obstore")
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app = create_backend_app("s3")
        self.requests = []
        self._fails = lambda method, path: False
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._server.port}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "hunter2",
            "AWS_REGION": "us-east-1",
            "AWS_MAX_ATTEMPTS": "3",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def new_bucket(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        name = f"bucket-{uuid.uuid4().hex}"
        self._backend.create_bucket(name, "us-east-1")
        return f"s3://{name}"

    def put(self, url, content):
        bucket, key = url.removeprefix("s3://").split("/", 1)
        self._backend.put_object(bucket, key, content if isinstance(content, bytes) else content.encode())

    def contents(self, bucket):
        keys = self._backend.get_bucket(bucket.removeprefix("s3://")).keys
        return {name: key.value for name, key in keys.items()}

    def downloads(self):
        """The objects fetched since this was last asked, but for the note that every writer reads."""
        requests, self.requests = self.requests, []
        fetched = [path for method, path in requests if method == "GET" and "?" not in path]
        return [path for path in fetched if not path.endswith("/owner.json")]

    @contextmanager
    def failing(self, when):
        usual, self._fails = self._fails, when
        try:
            yield
        finally:
            self._fails = usual

    def _answer(self, environ, respond):
        query = environ["QUERY_STRING"]
        request = (environ["REQUEST_METHOD"], environ["PATH_INFO"] + (query and f"?{query}"))
        self.requests.append(request)
        if not self._fails(*request):
            return self._app(environ, respond)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        respond("503 Service Unavailable", [])
        return [b"<Error><Code>SlowDown</Code></Error>"]
