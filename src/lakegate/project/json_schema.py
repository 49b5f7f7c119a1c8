"""The JSON Schema of `lakegate.yaml`."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from lakegate.project.fields import Definition
from lakegate.project.settings import Settings


def json_schema() -> dict[str, Any]:
    """Return the schema, with the fields' docstrings. Left to Pydantic, those would slow every start."""
    schema = Settings.model_json_schema()
    entries = {Settings.__name__: schema, **schema["$defs"]}
    for definition in _below(Definition):
        properties = entries.get(definition.__name__, {}).get("properties", {})
        for base in definition.__mro__[: definition.__mro__.index(Definition)]:
            for name, text in _docstrings(base):
                properties.get(name, {})["description"] = text
    return schema


def _below(kind: type[Definition]) -> Iterator[type[Definition]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _below(subclass)


def _docstrings(kind: type) -> Iterator[tuple[str, str]]:
    [body] = [node.body for node in ast.parse(inspect.getsource(kind)).body if isinstance(node, ast.ClassDef)]
    for field, after in pairwise(body):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            yield ast.unparse(field.target), " ".join(ast.literal_eval(after.value).split())
