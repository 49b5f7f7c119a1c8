"""Validating an event's JSON against the OpenLineage spec, as the classes generated from it state it."""

import enum
import importlib
import pkgutil
import types
import typing
import uuid
from datetime import datetime
from functools import cache
from urllib.parse import urlsplit


@cache
def _classes():
    """By the URL of its schema: each event and facet of the spec."""
    from openlineage.client import generated

    modules = pkgutil.iter_modules(generated.__path__, f"{generated.__name__}.")
    members = (member for module in modules for member in vars(importlib.import_module(module.name)).values())
    return {
        member._get_schema(): member for member in members if "_get_schema" in getattr(member, "__dict__", ())
    }


def require_valid(event):
    _require_instance(event, _classes()[event["schemaURL"]], "event")
    assert datetime.fromisoformat(event["eventTime"]).tzinfo
    assert uuid.UUID(event["run"]["runId"])
    assert urlsplit(event["producer"]).scheme


def _require_instance(value, kind, path):
    import attr

    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        _require_instance(value, arguments[0], path)
    elif origin is list:
        for item in _typed(value, list, path):
            _require_instance(item, arguments[0], f"{path}[]")
    elif origin is dict:
        for key, item in _typed(value, dict, path).items():
            _require_instance(item, arguments[1], f"{path}.{key}")
    elif attr.has(kind):
        if hasattr(attr.fields(kind), "_schemaURL"):  # A facet says what it is, and must suit its place.
            place, kind = kind, _classes()[value["_schemaURL"]]
            assert issubclass(kind, place) and urlsplit(value["_producer"]).scheme, path
        required = {field.name for field in attr.fields(kind) if field.default is attr.NOTHING}
        hints = typing.get_type_hints(kind)
        assert required <= value.keys() <= hints.keys(), f"{path}: {required ^ value.keys()}"
        for key, item in value.items():
            _require_instance(item, hints[key], f"{path}.{key}")
    elif issubclass(kind, enum.Enum):
        kind(value)
    elif kind is not typing.Any:
        _typed(value, kind, path)


def _typed(value, kind, path):
    assert type(value) is kind, f"{path} is no {kind.__name__}"
    return value
