"""YAML that remembers its line numbers, validated into definitions."""

import os
import re
from functools import lru_cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, StreamMark, YAMLError

from lakegate.errors import DefinitionError, did_you_mean, redact
from lakegate.project.fields import Misplaced

Path = tuple[str | int, ...]
D = TypeVar("D", bound=BaseModel)

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_TYPED_IN_DBT = re.compile(r"(?i)true|false|yes|no|on|off|[-+]?\d+(\.\d+)?")
_MOST_VALUES = 1_000_000  # Anchors can nest into an exponential number of values.
_SECRETS = {"password", "passphrase", "mask_key"}


class Document:
    """One YAML text. Scalars stay text, exactly as written, until a definition gives them a type."""

    def __init__(self, file: str, text: str, first_line: int = 1) -> None:
        self.file = file
        self._first_line = first_line
        self._lines: dict[Path, int] = {(): first_line}
        self._near_secrets: set[Path] = set()
        """Keys that may be part of a secret which lacks its quotes."""
        try:
            node = _composed(text)
            self.data = {} if node is None else self._plain(node, ())
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = first_line + (mark.line if mark else 0)
            raise DefinitionError(
                f"{file}:{line}: this is not valid YAML: {_syntax_problem(error)}"
            ) from None
        except RecursionError:
            raise self.error((), "this YAML nests too deeply, or contains itself") from None

    def error(self, path: Path, problem: str) -> DefinitionError:
        known: Path = ()
        for step in path:  # Pydantic's paths hold steps of its own, such as a union's branch.
            if (*known, step) in self._lines:
                known = (*known, step)
        return DefinitionError(f"{self.file}:{self._lines[known]}: {problem}")

    def validate(self, definition: type[D]) -> D:
        try:
            return definition.model_validate(self.data)
        except ValidationError as invalid:
            # A mistyped key also makes the right one missing; the first is the useful message.
            problems = sorted(invalid.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            errors = dict.fromkeys(str(self._explain(definition, problem)) for problem in problems[:5])
            raise DefinitionError("\n".join(errors)) from None

    def _explain(self, definition: type[BaseModel], problem: Any) -> DefinitionError:
        path: Path = tuple(problem["loc"])
        key = next((step for step in reversed(path) if isinstance(step, str) and "[" not in step), "the file")
        cause = problem.get("ctx", {}).get("error")
        if problem["type"] == "extra_forbidden":
            valid = _keys_at(definition, path[:-1])
            hint = did_you_mean(key, valid) or f" The keys here: {', '.join(valid)}."
            return self.error(path, f"unknown key {self._shown_key(path)}.{hint}")
        if isinstance(cause, Misplaced):
            return self.error(path + cause.path, str(cause))
        if cause:
            return self.error(path, redact(str(cause)))
        if problem["type"] == "missing":
            return self.error(path, f"`{key}` is missing")
        wanted = problem["msg"].removeprefix("Input ").replace("a valid tuple", "a list")
        return self.error(path, f"`{key}` {re.sub(r'a valid dictionary.*', 'a map of keys', wanted)}")

    def _shown_key(self, path: Path) -> str:
        is_hidden = any(path[: depth + 1] in self._near_secrets for depth in range(len(path)))
        return (
            "(not shown, as it may be part of a secret that needs quotes)" if is_hidden else f"`{path[-1]}`"
        )

    def _plain(self, node: Node, path: Path) -> Any:
        if len(self._lines) > _MOST_VALUES:
            raise self.error((), "this YAML expands to too many values")
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*path, index)] = self._first_line + item.start_mark.line
            return [self._plain(item, (*path, index)) for index, item in enumerate(node.value)]
        # In a list, `NULL` is a spelling that someone wants matched.
        if str(node.tag).endswith(":null") and not (path and isinstance(path[-1], int)):
            return None
        if (
            path[:2] == ("dbt", "vars")
            and not getattr(node, "style", None)
            and _TYPED_IN_DBT.fullmatch(node.value)
        ):
            return YAML(typ="safe", pure=True).load(f"%YAML 1.1\n---\n{node.value}")
        return _VARIABLE.sub(lambda match: self._variable(match, path), node.value)

    def _mapping(self, node: MappingNode, path: Path) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self.error(path, "a key must be plain text")
            if str(key.tag).endswith(":merge"):
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(base, MappingNode):
                        raise self.error(path, "`<<` takes a map or a list of maps")
                    merged = self._mapping(base, path) | merged
                continue
            here = (*path, key.value)
            self._lines[here] = self._first_line + key.start_mark.line
            if _SECRETS.intersection(path[-1:]) or (node.flow_style and _SECRETS.intersection(written)):
                self._near_secrets.add(here)
            if key.value in written:
                raise self.error(here, f"{self._shown_key(here)} is given twice")
            written[key.value] = self._plain(value, here)
        # A key with nothing after it, such as `checks:` above commented-out lines, is not set.
        keeps_nulls = path[-1:] in (("map",), ("columns",), ("feeds",), ("senders",), ("vars",))
        return {key: value for key, value in (merged | written).items() if value is not None or keeps_nulls}

    def _variable(self, match: re.Match[str], path: Path) -> str:
        if match[1]:
            return match[0][1:]
        if match[2] not in os.environ:
            raise self.error(path, f"the environment variable {match[2]} is not set")
        return os.environ[match[2]]


@lru_cache(maxsize=1024)
def _composed(text: str) -> Node | None:
    yaml = YAML(typ="safe", pure=True)
    yaml.composer.warn_double_anchors = False  # The warning prints both lines.
    try:
        node: Node | None = yaml.compose(text)
    except (ValueError, OverflowError):  # An escape beyond Unicode.
        mark = StreamMark(None, 0, text.partition("\\U")[0].count("\n"), 0)
        raise MarkedYAMLError(problem="found a bad escape", problem_mark=mark) from None
    return node


def _syntax_problem(error: YAMLError) -> str:
    """Return the parser's complaint without the text that it found, which may be a secret."""
    problem = getattr(error, "problem", None) or "found a character that is not allowed"
    problem = re.sub(r",? but (found|got) .*", "", problem)
    if problem.startswith("expected ',' or") and str(getattr(error, "problem", "")).endswith("'{'"):
        return f'{problem}. Between braces or brackets, quote a value that has a brace: "${{NAME}}"'
    if "expected" in re.split(r"['\"]", problem)[0].split():  # What is left quotes only YAML's own signs.
        return problem
    unquoted = re.sub(r"""^['"].*""", "found a bad escape", re.sub(r""" ['"].*['"]""", "", problem))
    return (
        problem if unquoted == problem else f"{unquoted}. If it is part of a value, put that in single quotes"
    )


def _keys_at(definition: type[BaseModel], path: Path) -> list[str]:
    is_entry_name = False
    for step in path:
        field = None if is_entry_name else definition.model_fields.get(str(step))
        is_entry_name = False
        if field and (inner := _definition_in(field.annotation)):
            definition = inner
            is_entry_name = getattr(field.annotation, "__origin__", None) is dict
    return [field.alias or name for name, field in definition.model_fields.items()]


def _definition_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_definition_in, get_args(annotation))), None)


def escape_variables(text: str) -> str:
    """Return the text so that a document reads each `${NAME}` in it as just that."""
    return re.sub(r"\$\{\w+\}", r"$\g<0>", text)
