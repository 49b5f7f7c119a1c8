"""Building a model from a test's tables with the pipeline's own windows and tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lakegate.engine import Engine, Session
from lakegate.engine.types import UNTYPED
from lakegate.errors import did_you_mean
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.models.tasks import BuildTask, ModelError, write_partitions
from lakegate.models.windows import Windows
from lakegate.modeltests.cases import Sheet
from lakegate.modeltests.cells import guessed_schema, typed_select
from lakegate.pipeline.definitions import Definitions
from lakegate.units import DataFile, Schema, Shape, Table, Unit, new_id


@dataclass
class Builder:
    """A table that the test does not give is built if it is a model, and empty if it is a feed's."""

    definitions: Definitions
    engine: Engine
    session: Session
    given: Mapping[str, Sheet]
    _tables: dict[str, Table] = field(default_factory=dict)

    def table(self, name: str) -> Table:
        if name not in self._tables:
            if name in self.given:
                self._tables[name] = self._stored(name, self.given[name])
            elif name in self.definitions.graph.nodes:
                self._tables[name] = self._built(self.definitions.graph.nodes[name])
            else:
                self._tables[name] = Table(name, self._shape(name, self.definitions.schemas[name]))
        return self._tables[name]

    def _stored(self, name: str, sheet: Sheet) -> Table:
        schema = self.definitions.schemas[name] or guessed_schema(self.session, sheet)
        known = [column.lower() for column, _ in schema]
        for column in sheet.columns:
            if column.lower() not in known:
                raise sheet.error(f"{name} has no column `{column}`.{did_you_mean(column, known)}")
        shape, select = self._shape(name, schema), typed_select(self.session, sheet, schema)
        if shape.partition_by:
            files = write_partitions(self.session, select, shape.partition_by, shape.partition_type, name)
        else:
            files = {None: self.session.write(select, name)}
        return Table(
            name, shape, tuple(_unit(name, partition, file, schema) for partition, file in files.items())
        )

    def _built(self, node: Node) -> Table:
        kind = kind_of(node.model)
        if kind.needs_spark:
            raise ModelError(f"{node.name} runs on Spark, which tests do not start; give its rows instead")
        inputs = [self.table(name) for name in node.inputs]
        schema = self.definitions.schemas[node.name]
        windows, _ = Windows(node, inputs).plan(schema or None, ())
        units = []
        for window in windows:
            [built] = kind.build(self.engine, [BuildTask.of(node, window)])
            if built.error:
                raise ModelError(f"{node.name} cannot be built: {built.error}")
            units += [_unit(node.name, out.partition, out.file, out.schema) for out in built.outputs]
        return Table(node.name, self._shape(node.name, schema or _columns_of(units)), tuple(units))

    def _shape(self, name: str, schema: Schema) -> Shape:
        project = self.definitions.project
        feed = project.feed_of(name)
        wanted = (project.feeds[feed] if feed else project.models[name].options).partition_by or ""
        return Shape(schema, next((column for column, _ in schema if column.lower() == wanted.lower()), None))


def _unit(table: str, partition: str | None, file: DataFile, schema: Schema) -> Unit:
    return Unit(new_id(), table, partition, "rows", file, schema)


def _columns_of(units: list[Unit]) -> Schema:
    columns = [column for unit in units for column in unit.schema]
    typed = {name: kind for name, kind in reversed(columns) if kind != UNTYPED}
    return tuple((name, typed.get(name, "VARCHAR")) for name in dict(columns))
