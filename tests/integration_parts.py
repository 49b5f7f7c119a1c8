"""What the tests of integrations share: extras, a local web server, and the recipes in the docs."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]


def needs(*modules):
    """Skips where an extra is absent; in CI the test runs regardless, and fails."""
    absent = [name for name in modules if not find_spec(name)]
    is_skipped = bool(absent) and os.environ.get("CI") != "true"
    return pytest.mark.skipif(is_skipped, reason=f"{', '.join(absent)} is not installed")


def recipe(page, heading, language):
    """The code blocks in one language under one heading of a docs page."""
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    section = re.split(r"^##+ ", text.split(f"# {heading}\n")[1], flags=re.MULTILINE)[0]
    blocks = re.findall(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    assert blocks, f"{page} has no {language} under {heading}"
    return blocks


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, **variables}
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)


def add_settings(project, yaml):
    """Put top-level keys from a recipe into the project's lakegate.yaml."""
    from ruamel.yaml import YAML

    path = project.root / "lakegate.yaml"
    path.write_text(json.dumps(json.loads(path.read_text()) | YAML(typ="safe").load(yaml)))


class Receiver:
    """Keeps the JSON that it accepts. `statuses` are the answers to give before going back to 200."""

    def __init__(self):
        self.bodies, self.requests, self.statuses = [], [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.statuses.pop(0) if receiver.statuses else 200
                receiver.requests.append((self.path, self.headers))
                receiver.bodies += [body] * (status == 200)
                self.send_response(status)
                self.send_header("Location", "/moved")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def do_GET(self):
                """A login page."""
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
