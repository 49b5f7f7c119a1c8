"""The parts of a contract that say something about data, read with their line numbers."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel
from ruamel.yaml import Node

from lakegate.errors import DefinitionError, UsageError
from lakegate.project.document import Document, escape_variables
from lakegate.project.fields import Misplaced, Names

OURS = "lakegate"
"""The custom property that holds what the standard has no word for, and the engine of our own checks."""

_HARMLESS_KEYS = (
    r"properties|items|businessName|tags|examples|authoritativeDefinitions|classification|encryptedName"
    r"|criticalDataElement|semanticType|logicalType|dataGranularityDescription|transform\w+"
)


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", frozen=True)

    @property
    def others(self) -> dict[str, Any]:
        return self.model_extra or {}


class Rule(Section):
    type: Literal["text", "library", "sql", "custom"] = "library"
    name: str | None = None
    description: str | None = None
    metric: str | None = None
    rule: str | None = None
    """What `metric` was called before version 3.1."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    unit: str = "rows"
    query: str | None = None
    engine: str | None = None
    implementation: Any = None
    severity: str = "error"


class Relationship(Section):
    origin: Names = Field((), alias="from")
    to: Names


class CustomProperty(Section):
    name: str = Field(alias="property")
    value: Any = None


class Element(Section):
    id: str | None = None
    name: str
    physical_name: str | None = None
    physical_type: str = ""
    description: str | None = None
    quality: tuple[Rule, ...] = ()
    relationships: tuple[Relationship, ...] = ()
    custom_properties: tuple[CustomProperty, ...] = ()

    @property
    def lakegate_options(self) -> dict[str, Any]:
        values = (custom.value for custom in self.custom_properties if custom.name == OURS)
        return next((value for value in values if isinstance(value, dict)), {})

    @property
    def unknown_keys(self) -> list[str]:
        """The keys that are neither read nor known to be documentation, and so may be rules."""
        return [key for key in self.others if not re.fullmatch(_HARMLESS_KEYS, key)]

    def answers_to(self, name: str) -> bool:
        return name in (self.name, self.physical_name, self.id)


class Property(Element):
    logical_type: (
        Literal["string", "date", "timestamp", "time", "number", "integer", "object", "array", "boolean"]
        | None
    ) = None
    logical_type_options: dict[str, Any] = Field(default_factory=dict)
    required: bool = False
    unique: bool = False
    primary_key: bool = False
    primary_key_position: int = -1
    partitioned: bool = False
    partition_key_position: int = -1

    @property
    def column(self) -> str:
        return self.physical_name or self.name

    @property
    def physical(self) -> str:
        """The physical type, in lower case and with single spaces."""
        return " ".join(self.physical_type.lower().split())

    def is_set(self, option: str) -> bool:
        return str(self.logical_type_options.get(option)).lower() == "true"


class Entity(Element):
    properties: tuple[Property, ...] = ()

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        names = [field.column.lower() for field in self.properties]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Misplaced(("properties", index), f"`{self.name}` has two properties named `{name}`")
        return self


class ServiceLevel(Section):
    """One line of the service-level agreement."""

    name: str = Field(alias="property")
    value: str = ""
    value_ext: str | None = None
    unit: str = ""
    element: str = ""


class Contract(Section):
    api_version: str
    kind: Literal["DataContract"]
    id: str
    version: str
    status: str
    entities: tuple[Entity, ...] = Field((), alias="schema")
    sla_properties: tuple[ServiceLevel, ...] = ()

    @field_validator("api_version")
    @classmethod
    def _is_version_3(cls, version: str) -> str:
        if not version.startswith("v3."):
            raise ValueError(f"this contract follows {version} of the standard; Lakegate reads version 3")
        return version


class _ContractDocument(Document):
    def _plain(self, node: Node, path: tuple[str | int, ...]) -> Any:
        """Keep a listed `null` apart from the text "null", which a project's file does not."""
        is_listed = path[-2:-1] in (("validValues",), ("missingValues",))
        return None if is_listed and str(node.tag).endswith(":null") else super()._plain(node, path)


def read_contract(path: Path) -> Contract:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DefinitionError(f"{path}:1: this is not UTF-8; save the file as UTF-8") from None
    # A contract is someone else's text, so it must never read the environment.
    document = _ContractDocument(str(path), escape_variables(text))
    if not isinstance(document.data, dict) or "kind" not in document.data:
        raise document.error((), "this is not an Open Data Contract: it has no `kind: DataContract`")
    return document.validate(Contract)
