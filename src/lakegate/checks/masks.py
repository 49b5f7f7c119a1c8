"""A feed's masked columns, and the SQL that takes their real values out of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lakegate.engine import Session, ident, syntax
from lakegate.engine.types import is_numeric
from lakegate.project import Feed
from lakegate.project.columns import Mask
from lakegate.project.mask_key import MaskKey
from lakegate.units import Schema, digest
from lakegate.units.hidden import MARK

_PADS = ("_lg_mask_inner", "_lg_mask_outer")
_TESTS_FOR_NULL = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")


@dataclass(frozen=True)
class Masks:
    """False if no column is masked; then every method leaves its argument as it is."""

    by_column: Mapping[str, Mask] = field(default_factory=dict)
    """By name, in lower case."""
    key: MaskKey | None = None

    @classmethod
    def of(cls, feed: Feed) -> "Masks":
        """Return the declared masks. A derived column has the strictest of those that it reads."""
        by_column = {name.lower(): column.mask for name, column in feed.columns.items() if column.mask}
        for name, sql in feed.derive.items() if by_column else ():
            if read := {by_column[column] for column in cls(by_column).read_by(f"SELECT {sql}")}:
                by_column[name.lower()] = "redact" if "redact" in read else "hash"
        return cls(by_column, feed.mask_key)

    def __bool__(self) -> bool:
        return bool(self.by_column)

    def on(self, column: str | None) -> Mask | None:
        return self.by_column.get((column or "").lower())

    @property
    def marks(self) -> str:
        """A mark for each mask. It ends a rows key, so that a gate key tells which masks were applied."""
        return "".join(self._marks())

    def are_marked_in(self, key: str) -> bool:
        """Whether a rows key or a gate key was made under all these masks."""
        return all(mark in key for mark in self._marks())

    def _marks(self) -> list[str]:
        return [MARK + digest(*mask)[-8:] for mask in sorted(self.by_column.items())]

    def stored(self, schema: Schema) -> Schema:
        """Return the columns as tables hold them. A hash is text; a redacted column keeps its type."""
        return tuple((name, "VARCHAR" if self.on(name) == "hash" else kind) for name, kind in schema)

    def applied(self, session: Session, select: str) -> str:
        """Return `select` with a hash or NULL in each masked column that it has, for use in this session."""
        schema = session.schema(f"FROM ({select})") if self else ()
        masked = [(ident(name), kind, mask) for name, kind in schema if (mask := self.on(name))]
        if not masked:
            return select
        assert self.key
        # As variables, the key's bytes are in no SQL that an error could quote.
        for variable, pad in zip(_PADS, self.key.pads(), strict=True):
            session.rows(f"SET VARIABLE {variable} = ?", [pad])
        values = (
            f"{_hmac(_one_spelling(column, kind)) if mask == 'hash' else f'NULL::{kind}'} AS {column}"
            for column, kind, mask in masked
        )
        return f"SELECT * REPLACE ({', '.join(values)}) FROM ({select})"

    def read_by(self, select: str) -> list[str]:
        """Return the masked columns that a SELECT may read: by name, by position or with the whole row."""
        if not self:
            return []
        tree = syntax.parse(select)
        read = {name for node in syntax.walk(tree) for name in self.referred_to(node)}
        return [name for name in self.by_column if name in read or tree is None]

    def are_revealed_by(self, expression: str) -> bool:
        """Whether an aggregate's value may tell more of a masked column than a count does."""
        return bool(self) and any(map(self.referred_to, _outside_counts(syntax.expression(expression))))

    def referred_to(self, node: syntax.Node) -> list[str]:
        """Return the masked columns that one node of a tree stands for."""
        names = [name.lower() for name in node["column_names"]] if node.get("class") == "COLUMN_REF" else []
        if names == ["this"] or node.get("class") in ("STAR", "POSITIONAL_REFERENCE"):
            return list(self.by_column)
        return [name for name in names if name in self.by_column]


NO_MASKS = Masks()


def _outside_counts(tree: object) -> Iterator[syntax.Node]:
    """Yield a tree's nodes, except those within a count or a test for NULL."""
    if isinstance(tree, list):
        for item in tree:
            yield from _outside_counts(item)
    elif isinstance(tree, dict):
        is_count = str(tree.get("function_name")).lower() in ("count", "count_star")
        if not (is_count or tree.get("type") in _TESTS_FOR_NULL):
            yield tree
            yield from _outside_counts(list(tree.values()))


def _hmac(text: str) -> str:
    inner, outer = (f"getvariable('{variable}')" for variable in _PADS)
    return f"sha256({outer} || unhex(sha256({inner} || encode({text}))))"


def _one_spelling(column: str, sql_type: str) -> str:
    """Return SQL for the text that is hashed. Equal values give the same, even in different number types."""
    if sql_type == "TIMESTAMP WITH TIME ZONE":
        return f"timezone('UTC', {column})::VARCHAR"
    if sql_type == "JSON":
        return f"json_normalize({column})::VARCHAR"
    if not is_numeric(sql_type) or sql_type == "BIGINT":
        return f"{column}::VARCHAR"
    # Adding zero takes the sign off -0.0, and a decimal with no whole digits is spelled `.5`.
    text = rf"regexp_replace(({column} + 0)::VARCHAR, '^(-?)\.', '\10.')"
    return rf"regexp_replace({text}, '\.0+$|(\.\d*[1-9])0+$', '\1')"
