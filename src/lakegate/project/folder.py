"""A project folder, read into definitions."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lakegate.errors import DefinitionError, UsageError, did_you_mean
from lakegate.project.dbt import DBT_PROJECT_FILE, CompiledProject, Descriptions
from lakegate.project.document import Document
from lakegate.project.feeds import Feed
from lakegate.project.fields import require_table_name
from lakegate.project.models import Model, dbt_model, parse_model
from lakegate.project.settings import Settings
from lakegate.units import Attribution, current_actor, digest

PROJECT_FILE = "lakegate.yaml"


def feed_table(feed: str) -> str:
    return f"refined.{feed}"


@dataclass(frozen=True)
class Project:
    """The definitions as they stood when loaded. Models are read when first asked for."""

    root: Path
    settings: Settings
    document: Document

    @property
    def feeds(self) -> dict[str, Feed]:
        return self.settings.feeds

    def feed(self, name: str) -> Feed:
        if name not in self.feeds:
            hint = did_you_mean(name, self.feeds) or f" The feeds: {', '.join(self.feeds) or 'none yet'}."
            raise UsageError(f"There is no feed `{name}` in {PROJECT_FILE}.{hint}")
        return self.feeds[name]

    def attribution(self, publisher: str | None, labels: Mapping[str, str]) -> Attribution:
        """Return whom to name for a dataset: its own publisher, the project's, or else the present user."""
        return Attribution(publisher or self.settings.publisher or current_actor(), labels)

    def publisher_of(self, feed: str, sender: str) -> str | None:
        """Return whom to contact about a sender's deliveries, if anyone is named."""
        return self.feeds[feed].for_sender(sender).publisher or self.settings.publisher

    def set_of(self, feed: str) -> str | None:
        """Return the name of the set that a feed is in, if any."""
        return next((name for name, file_set in self.settings.sets.items() if feed in file_set.feeds), None)

    def feed_of(self, table: str) -> str | None:
        """Return the name of the feed whose table this is, if it is one."""
        name = table.partition(".")[2]
        return name if name in self.feeds and feed_table(name) == table else None

    def descriptions(self, table: str) -> tuple[str | None, dict[str, str]]:
        """Return a table's description, and those of its columns by name."""
        feed = self.feed_of(table)
        if not feed and table not in self.models:
            return None, {}
        definition = self.feeds[feed] if feed else self.models[table].options
        columns = {
            name: column.description for name, column in definition.columns.items() if column.description
        }
        in_dbt = self._dbt.feeds.get(feed or "", Descriptions())
        return definition.description or in_dbt.table, in_dbt.columns | columns

    @cached_property
    def models(self) -> dict[str, Model]:
        models: dict[str, Model] = {}
        taken = {feed_table(name).lower(): f"the feed `{name}`" for name in self.feeds}
        for model in (*map(dbt_model, self._dbt.models), *self._native_models()):
            if model.name.lower() in taken:
                raise model.error(f"{model.name} is already {taken[model.name.lower()]}; rename one")
            taken[model.name.lower()] = f"defined by {model.file}"
            models[model.name] = model
        return models

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes with any edit to the feeds or models, whether or not it matters."""
        feeds = [
            (name, feed.rows_fingerprint, feed.non_default_settings()) for name, feed in self.feeds.items()
        ]
        models = [
            (model.name, model.source, model.options.non_default_settings()) for model in self.models.values()
        ]
        tests = [test.non_default_settings() for model in self.models.values() for test in model.tests]
        settings = self.settings.non_default_settings("layers", "limits", "publisher", "sets")
        return digest(feeds, models, settings, *tests)

    @cached_property
    def _dbt(self) -> CompiledProject:
        if not self.settings.dbt:
            return CompiledProject()
        from lakegate.project.dbt_cache import compiled_project

        folder = self.settings.dbt.folder(self.root)
        if not (folder / DBT_PROJECT_FILE).is_file():
            raise self.document.error(("dbt", "project"), f"there is no {DBT_PROJECT_FILE} in {folder}")
        return compiled_project(self.root, self.settings, self.document)

    def _native_models(self) -> Iterator[Model]:
        """A dbt project in the same folder has a `models/` too."""
        of_dbt = [Path(path).resolve() for path in self._dbt.paths]
        for path in sorted((self.root / "models").rglob("*")):
            file = path.relative_to(self.root)
            is_hidden = any(part[0] in "._" for part in file.parts)
            is_model = path.suffix.lower() in (".sql", ".py") and not is_hidden
            if is_model and not (of_dbt and any(map(path.resolve().is_relative_to, of_dbt))):
                yield parse_model(self._model_name(file), file.as_posix(), _read(path, file.as_posix()))

    def _model_name(self, file: Path) -> str:
        layers = self.settings.layers
        if len(file.parts) < 3 or file.parts[1] not in layers:
            raise DefinitionError(
                f"{file}:1: a model belongs in models/<layer>/, and the layers are {', '.join(layers)}. "
                f"Move it, or add its folder to `layers:` in {PROJECT_FILE}."
            )
        try:
            return f"{file.parts[1]}.{require_table_name(file.stem)}"
        except ValueError as error:
            raise DefinitionError(f"{file}:1: {error}") from None


def find_project(path: str | os.PathLike[str]) -> Path:
    root = Path(path).expanduser().absolute()
    if not (root / PROJECT_FILE).is_file():
        raise UsageError(
            f"There is no {PROJECT_FILE} in {root}. "
            "Name the project's folder with -C DIR, or start one with `lakegate init FILES`."
        )
    return root


def load_project(root: Path) -> Project:
    document = Document(PROJECT_FILE, _read(root / PROJECT_FILE, PROJECT_FILE))
    return Project(root, document.validate(Settings), document)


def _read(path: Path, file: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DefinitionError(f"{file}:{line}: this is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        raise DefinitionError(f"{file}:1: cannot be read: {error.strerror}") from None
