"""Building one run event from what the catalog has on record."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState

from lakegate.catalog import Snapshot
from lakegate.lake.tables import feed_of
from lakegate.models.graph import Graph, build_graph
from lakegate.pipeline.context import Context
from lakegate.project import feed_table
from lakegate.sinks.openlineage.columns import Origins, feed_origins, model_origins
from lakegate.sinks.outbox import Message
from lakegate.units import CheckResult, Schema, Shape, digest

PRODUCER = "urn:lakegate"


@dataclass
class Events:
    context: Context
    namespace: str
    _origins: dict[tuple[str, Schema], Origins] = field(default_factory=dict)

    @cached_property
    def _graph(self) -> Graph:
        return build_graph(self.context.project)

    def build(self, snapshot: Snapshot, message: Message) -> RunEvent | None:
        """None for the checks of a table that has none."""
        if "commit" not in message:
            return self._hold(snapshot, message)
        name, commit = message["table"], message["commit"]
        if message.get("checks"):
            results = self._results(snapshot, name, commit)
            checked = self._checked(name, results, message)
            return self._event(message, f"{name}.checks", [checked]) if results else None
        shapes = snapshot.shapes(commit)
        feed, node = feed_of(self.context.project, name), self._graph.nodes.get(name)
        inputs = {each: shapes.get(each, Shape(())).schema for each in node.inputs} if node else {}
        read = [
            InputDataset(self.namespace, each, facets=self._schema(schema))
            for each, schema in ({f"raw.{feed}": ()} if feed else inputs).items()
        ]
        described = self._schema(shapes[name].schema) | self._lineage(name, shapes[name].schema, inputs)
        described["version"] = facets.dataset_version_dataset.DatasetVersionDatasetFacet(
            str(commit), producer=PRODUCER
        )
        files = [unit.file for unit in snapshot.current_units(name, commit) if unit.commit == commit]
        written = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(
            sum(each.rows for each in files), sum(each.size for each in files), len(files), producer=PRODUCER
        )
        output = OutputDataset(self.namespace, name, {"outputStatistics": written}, facets=described)
        return self._event(message, name, read, [output])

    def _hold(self, snapshot: Snapshot, message: Message) -> RunEvent:
        if unit := message["unit"]:
            name = feed_table(snapshot.deliveries(ids=[unit])[0].feed)
            results = snapshot.audits([unit])[unit].results
        else:
            name = message["table"]
            results = snapshot.standings()[name].refusals
        tables = dict.fromkeys([name, *(each.table for each in results if each.table)])
        checked = [self._checked(t, [r for r in results if (r.table or name) == t], message) for t in tables]
        error = f"{message['table']} is held: {message['reason']}"
        return self._event(message, f"{name}.checks", checked, error=error)

    def _results(self, snapshot: Snapshot, name: str, commit: int) -> list[CheckResult]:
        """The checks that the deliveries or units which this commit published had passed."""
        feed = feed_of(self.context.project, name)
        judged = snapshot.deliveries(feed) if feed else snapshot.current_units(name, commit)
        audits = snapshot.audits([each.id for each in judged if each.commit == commit])
        return [result for audit in audits.values() for result in audit.results if result.table in ("", name)]

    def _checked(self, name: str, results: Sequence[CheckResult], message: Message) -> InputDataset:
        quality = facets.data_quality_assertions_dataset
        assertions = [
            quality.Assertion(
                assertion=each.name,
                success=not each.is_bad,
                severity="error" if each.on_fail == "hold" and not each.waived else "warn",
                description=each.message or None,
                expected=each.limit,
                actual=None if each.measured is None else f"{each.measured:.12g}",
                params={"partition": each.partition} if each.partition else {},
            )
            for each in results
            if each.status != "skipped"
        ]
        facet = quality.DataQualityAssertionsDatasetFacet(assertions, producer=PRODUCER)
        return InputDataset(self.namespace, name, {"dataQualityAssertions": facet} if message["ends"] else {})

    def _schema(self, schema: Schema) -> dict[str, Any]:
        fields = [facets.schema_dataset.SchemaDatasetFacetFields(name, kind) for name, kind in schema]
        return (
            {"schema": facets.schema_dataset.SchemaDatasetFacet(fields, producer=PRODUCER)} if fields else {}
        )

    def _lineage(self, name: str, schema: Schema, inputs: dict[str, Schema]) -> dict[str, Any]:
        project, columns = self.context.project, facets.column_lineage_dataset
        if (name, schema) not in self._origins:
            if feed := feed_of(project, name):
                self._origins[name, schema] = feed_origins(project.feeds[feed], f"raw.{feed}", schema)
            elif name in project.models:
                self._origins[name, schema] = model_origins(project.models[name], schema, inputs)
        fields = {
            column: columns.Fields([columns.InputField(self.namespace, *each) for each in origins])
            for column, origins in self._origins.get((name, schema), {}).items()
        }
        return (
            {"columnLineage": columns.ColumnLineageDatasetFacet(fields, producer=PRODUCER)} if fields else {}
        )

    def _event(
        self,
        message: Message,
        job: str,
        inputs: list[InputDataset],
        outputs: Sequence[OutputDataset] = (),
        error: str | None = None,
    ) -> RunEvent:
        # The same run always has the same id, so a receiver can tell an event that a crash repeated.
        id = uuid.uuid5(uuid.NAMESPACE_URL, digest(self.namespace, job, message | {"ends": None}))
        state = RunState.START if not message["ends"] else RunState.FAIL if error else RunState.COMPLETE
        about: dict[str, Any] = {}
        if error and message["ends"]:
            about["errorMessage"] = facets.error_message_run.ErrorMessageRunFacet(
                error, "SQL", producer=PRODUCER
            )
        return RunEvent(
            eventType=state,
            eventTime=message["time"],
            run=Run(str(id), about),
            job=Job(self.namespace, job),
            inputs=inputs,
            outputs=list(outputs),
            producer=PRODUCER,
        )
