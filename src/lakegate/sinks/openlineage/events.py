"""Building one run event from what the catalog has on record."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState

from lakegate.catalog import LakeState, records
from lakegate.models.graph import Graph, build_graph
from lakegate.project import Project, feed_table
from lakegate.sinks.openlineage.columns import Origins, feed_origins, model_origins
from lakegate.sinks.protocol import Message
from lakegate.units import CheckResult, Schema, Shape, digest

PRODUCER = "urn:lakegate"


@dataclass
class EventBuilder:
    project: Project
    namespace: str
    _origins: dict[tuple[str, Schema], Origins] = field(default_factory=dict)

    @cached_property
    def _graph(self) -> Graph:
        return build_graph(self.project)

    def build(self, state: LakeState, message: Message) -> RunEvent | None:
        """Return a message's event; None for the checks of a table that has none."""
        if "event" in message:
            return self._hold(state, message)
        name, commit = message["table"], message["commit"]
        if message.get("checks"):
            results = self._results(state, name, commit)
            checked = self._checked(name, results, message)
            return self._event(message, f"{name}.checks", [checked]) if results else None
        shapes = state.shapes_at(commit)
        feed, node = self.project.feed_of(name), self._graph.nodes.get(name)
        inputs = {table: shapes.get(table, Shape(())).schema for table in node.inputs} if node else {}
        read = [
            InputDataset(self.namespace, table, facets=self._schema(schema))
            for table, schema in ({f"raw.{feed}": ()} if feed else inputs).items()
        ]
        described = self._schema(shapes[name].schema) | self._lineage(name, shapes[name].schema, inputs)
        described["version"] = facets.dataset_version_dataset.DatasetVersionDatasetFacet(
            str(commit), producer=PRODUCER
        )
        files = [unit.file for unit in state.units_at(name, commit) if unit.layer == commit]
        written = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(
            sum(file.rows for file in files), sum(file.size for file in files), len(files), producer=PRODUCER
        )
        output = OutputDataset(self.namespace, name, {"outputStatistics": written}, facets=described)
        return self._event(message, name, read, [output])

    def _hold(self, state: LakeState, message: Message) -> RunEvent:
        event = records.event(state, message["event"])
        if event.unit:
            name = feed_table(state.batches_by_id([event.unit])[0].feed)
            results = state.audit(event.unit).results
        else:
            name, results = event.subject, state.table_state(event.subject).refusals
        by_table: dict[str, list[CheckResult]] = {name: []}
        for result in results:
            by_table.setdefault(result.table or name, []).append(result)
        checked = [self._checked(table, by_table[table], message) for table in by_table]
        # The run's id is a digest of these, so they stay as they are.
        run = {"table": event.subject, "unit": event.unit, "reason": event.reason and str(event.reason)}
        run |= {"time": event.time.isoformat(), "ends": message["ends"]}
        return self._event(run, f"{name}.checks", checked, error=f"{event.subject} is held: {event.reason}")

    def _results(self, state: LakeState, name: str, commit: int) -> list[CheckResult]:
        """Return the checks of the table's batches or units that this commit published."""
        if feed := self.project.feed_of(name):
            published = [batch.id for batch in state.batches(feed) if batch.commit == commit]
        else:
            published = [unit.id for unit in state.units_at(name, commit) if unit.layer == commit]
        audits = state.audits(published)
        return [result for audit in audits.values() for result in audit.results if result.table in ("", name)]

    def _checked(self, name: str, results: Sequence[CheckResult], message: Message) -> InputDataset:
        quality = facets.data_quality_assertions_dataset
        assertions = [
            quality.Assertion(
                assertion=result.name,
                success=not result.is_bad,
                severity="error" if result.on_fail == "hold" and not result.waived else "warn",
                description=result.message or None,
                expected=result.limit,
                actual=None if result.measured is None else f"{result.measured:.12g}",
                params={"partition": result.partition} if result.partition else {},
            )
            for result in results
            if result.status != "skipped"
        ]
        facet = quality.DataQualityAssertionsDatasetFacet(assertions, producer=PRODUCER)
        return InputDataset(self.namespace, name, {"dataQualityAssertions": facet} if message["ends"] else {})

    def _schema(self, schema: Schema) -> dict[str, Any]:
        fields = [facets.schema_dataset.SchemaDatasetFacetFields(name, kind) for name, kind in schema]
        return (
            {"schema": facets.schema_dataset.SchemaDatasetFacet(fields, producer=PRODUCER)} if fields else {}
        )

    def _lineage(self, name: str, schema: Schema, inputs: dict[str, Schema]) -> dict[str, Any]:
        project, columns = self.project, facets.column_lineage_dataset
        if (name, schema) not in self._origins:
            if feed := project.feed_of(name):
                self._origins[name, schema] = feed_origins(project.feeds[feed], f"raw.{feed}", schema)
            elif name in project.models:
                self._origins[name, schema] = model_origins(project.models[name], schema, inputs)
        fields = {
            column: columns.Fields([columns.InputField(self.namespace, *origin) for origin in origins])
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
        run_state = RunState.START if not message["ends"] else RunState.FAIL if error else RunState.COMPLETE
        run_facets: dict[str, Any] = {}
        if error and message["ends"]:
            run_facets["errorMessage"] = facets.error_message_run.ErrorMessageRunFacet(
                error, "SQL", producer=PRODUCER
            )
        return RunEvent(
            eventType=run_state,
            eventTime=message["time"],
            run=Run(str(id), run_facets),
            job=Job(self.namespace, job),
            inputs=inputs,
            outputs=list(outputs),
            producer=PRODUCER,
        )
