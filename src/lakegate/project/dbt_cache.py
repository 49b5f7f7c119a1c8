"""Compiling a dbt project only when something that it was compiled from has changed."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lakegate.errors import DefinitionError, LakegateError, require_extra
from lakegate.project.cache_folder import cache_folder
from lakegate.project.dbt import CompiledProject
from lakegate.project.document import Document
from lakegate.project.settings import Settings
from lakegate.units import digest, new_id

_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".md", ".csv", ".j2", ".jinja", ".jinja2")
_MOST_PROBLEMS = 20


def compiled_project(root: Path, settings: Settings, document: Document) -> CompiledProject:
    """Return the dbt project that the settings name. Raises DefinitionError."""
    cached = cache_folder() / "dbt" / digest(str(root))
    with suppress(OSError, ValueError):
        stored_key, _, text = cached.read_text(encoding="utf-8").partition("\n")
        compiled = CompiledProject.model_validate_json(text)
        if stored_key == _key(root, settings, compiled):
            return compiled
    started = time.time()
    compiled = _compile(root, settings, document)
    if problems := compiled.problems:
        more = [f"… and {len(problems) - _MOST_PROBLEMS} more."] if problems[_MOST_PROBLEMS:] else []
        raise DefinitionError("\n".join([*problems[:_MOST_PROBLEMS], *more]))
    with suppress(OSError):
        key = _key(root, settings, compiled)
        if not any(started < file.stat().st_mtime <= time.time() for file in _files(compiled)):
            cached.parent.mkdir(exist_ok=True)
            draft = cached.with_name(new_id())
            draft.write_text(f"{key}\n{compiled.model_dump_json(exclude_defaults=True)}", encoding="utf-8")
            draft.replace(cached)
    return compiled


def _compile(root: Path, settings: Settings, document: Document) -> CompiledProject:
    """dbt keeps its state in globals and takes over logging, so it gets a process of its own."""
    require_extra("dbt", "A dbt project")
    with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
        answer = Path(scratch) / "compiled.json"
        finished = subprocess.run(
            [sys.executable, "-P", "-m", "lakegate.dbt"],
            input=pickle.dumps((root, settings, document, answer)),
            capture_output=True,
        )
        if finished.returncode:
            last_words = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise LakegateError(
                f"dbt stopped with exit code {finished.returncode}: {last_words or 'it gave no cause'}. "
                "Nothing was changed. Check that `dbt parse` works on the project."
            )
        return CompiledProject.model_validate_json(answer.read_bytes())


def _key(root: Path, settings: Settings, compiled: CompiledProject) -> str:
    contents = [(str(file), hashlib.sha256(file.read_bytes()).hexdigest()) for file in _files(compiled)]
    feeds = [
        (name, feed.rows_fingerprint, feed.has_senders, feed.non_default_settings("mode", "version_by"))
        for name, feed in settings.feeds.items()
    ]
    variables = [(name, os.environ.get(name)) for name in compiled.variables]
    folder = settings.dbt and settings.dbt.folder(root)  # A link to it may have been turned elsewhere.
    return digest(folder, contents, feeds, variables, settings.non_default_settings("dbt", "layers"))


def _files(compiled: CompiledProject) -> Iterator[Path]:
    for path in map(Path, compiled.paths):
        if path.is_file():
            yield path
        for folder, _, names in sorted(os.walk(path)):
            # An editor's lock file is a link to nothing.
            files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
            yield from filter(Path.is_file, files)
