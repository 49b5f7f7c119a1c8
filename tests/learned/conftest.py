"""A feed's history in a real engine: each delivery is a query, profiled and judged as the pipeline would."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from lakegate.checks import BATCH
from lakegate.checks.learned import ProfiledBatch, fired, judge, profile
from lakegate.engine import Engine
from lakegate.project import Feed
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

A_MONDAY = datetime(2026, 1, 12, tzinfo=UTC)
NOISE = "CREATE MACRO noise(a, b) AS (md5_number_lower(a || ':' || b) % 100000) / 100000"


class Timeline:
    def __init__(self, engine, dated=False, **feed):
        self.engine, self.dated, self.feed = engine, dated, Feed.model_validate(feed)
        self.history = []

    def load(self, session, select):
        session.rows(NOISE)
        session.rows(f"CREATE TABLE {BATCH} AS SELECT *, row_number() OVER () AS _line FROM ({select})")

    def profiled(self, select, day):
        with self.engine.session() as session:
            self.load(session, select)
            schema = session.schema(f"FROM {BATCH}")[:-1]
            file = session.write(f"SELECT * EXCLUDE (_line) FROM {BATCH}", "feed")
            measured = profile(session, self.feed, schema)
        return ProfiledBatch(
            f"{day}.csv", A_MONDAY + timedelta(day), measured, (), (file,), schema, self.dated
        )

    def results(self, batch):
        return judge(self.feed, batch, self.history, self.engine.session)

    def failures(self, select, day=None):
        """What each failed check would do, by its name less `learned`."""
        batch = self.profiled(select, len(self.history) if day is None else day)
        failed = (result for result in self.results(batch) if result.is_bad)
        return {result.name.removeprefix("learned "): result.on_fail for result in failed}

    def holds(self, select, day=None):
        return {name for name, action in self.failures(select, day).items() if action == "hold"}

    def publish(self, select, day=None):
        """Add a delivery to history, approving whatever holds it. Returns those checks' names."""
        batch = self.profiled(select, len(self.history) if day is None else day)
        results = self.results(batch)
        waived = tuple(result.name for result in results if result.holds)
        self.history.append(replace(batch, waived=waived, fired=lambda: fired(results)))
        return set(waived)

    def fill(self, delivery, days):
        """Publish sound deliveries, none of which may be held."""
        for day in range(len(self.history), len(self.history) + days):
            assert not self.publish(delivery(day)), day
        return self

    def copy(self, **feed):
        other = Timeline(self.engine, self.dated, **feed)
        other.history = list(self.history)
        return other


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    engine = Engine(Storage(DiskStore(folder), folder, scratch=folder), threads=2)
    yield lambda **options: Timeline(engine, **options)
    engine.close()
