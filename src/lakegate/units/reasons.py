"""A cause as data. It becomes a sentence only when someone reads it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from lakegate.units.wording import Code, RunCode, code_named, fill

Figure: TypeAlias = "float | str | Reason | tuple[Figure, ...] | None"


class Quoted(str):
    """Text that is, or may hold, a cell's value. It is stored in a details file, never in the catalog."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Reason:
    code: Code
    column: str | None = None
    figures: Mapping[str, Figure] = field(default_factory=dict, hash=False)
    """What the code's sentence needs, by name: counts, limits, names, quoted values and further reasons."""

    @classmethod
    def of(cls, code: Code, column: str | None = None, /, **figures: Figure) -> "Reason":
        return cls(code, column, figures)

    @classmethod
    def quoting(cls, text: str) -> "Reason":
        """Wrap text that comes from elsewhere, such as the engine's error, and so may quote a value."""
        return cls.of(RunCode.TEXT, text=Quoted(text))

    @classmethod
    def given(cls, text: str | None) -> "Reason | None":
        """Wrap the reason that a person gave for a decision."""
        return cls.of(RunCode.TEXT, text=text) if text else None

    @classmethod
    def joined(cls, *reasons: "Reason") -> "Reason":
        """Return one reason that gives all of these in turn."""
        return reasons[0] if len(reasons) == 1 else cls.of(RunCode.SEVERAL, reasons=reasons)

    def __str__(self) -> str:
        return fill(self.code, {"column": self.column, **self.figures})

    def has(self, code: Code) -> bool:
        """Whether this reason, or one within it, has the code."""
        return any(isinstance(figure, Reason) and figure.code is code for figure in _walk(self))

    @property
    def quotes_values(self) -> bool:
        return any(isinstance(figure, Quoted) for figure in _walk(self))

    def without_values(self) -> "Reason":
        """Return this reason with an ellipsis in place of all that it quotes."""
        return Reason.from_json(_encode(self, with_values=False))

    def to_json(self) -> Any:
        return _encode(self, with_values=True)

    @classmethod
    def from_json(cls, encoded: Any) -> "Reason":
        if isinstance(encoded, Reason):
            return encoded
        figures = {name: _decode(figure) for name, figure in encoded.get("figures", {}).items()}
        return cls(code_named(encoded["code"]), encoded.get("column"), figures)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        from pydantic_core import core_schema

        encoder = core_schema.plain_serializer_function_ser_schema(lambda reason: reason.to_json())
        return core_schema.no_info_plain_validator_function(cls.from_json, serialization=encoder)


Tally = tuple[tuple[Reason, int], ...]
"""Reasons, each with the number of records that it applies to."""


def _walk(figure: Figure) -> Iterator[Figure]:
    yield figure
    if isinstance(figure, Reason | tuple):
        for inner in figure.figures.values() if isinstance(figure, Reason) else figure:
            yield from _walk(inner)


def _encode(figure: Figure, with_values: bool) -> Any:
    if isinstance(figure, Reason):
        figures = {name: _encode(inner, with_values) for name, inner in figure.figures.items()}
        encoded = {"code": figure.code.name.lower(), "column": figure.column, "figures": figures}
        return {key: value for key, value in encoded.items() if value not in (None, {})}
    if isinstance(figure, tuple):
        return [_encode(inner, with_values) for inner in figure]
    if isinstance(figure, Quoted):
        return {"quoted": str(figure)} if with_values else "…"
    if isinstance(figure, float) and figure - figure != 0:  # JSON has no NaN or infinity.
        return {"float": str(figure)}
    return figure


def _decode(encoded: Any) -> Figure:
    if isinstance(encoded, list):
        return tuple(map(_decode, encoded))
    if not isinstance(encoded, dict):
        plain: float | str | None = encoded
        return plain
    if "code" in encoded:
        return Reason.from_json(encoded)
    return Quoted(encoded["quoted"]) if "quoted" in encoded else float(encoded["float"])
