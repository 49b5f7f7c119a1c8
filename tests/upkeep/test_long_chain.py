import inspect
import sys

import pytest

from lakegate.catalog import open_catalog
from lakegate.project import load_project
from lakegate.units import Attribution, Changes, Unit, new_id

pytestmark = pytest.mark.slow

LENGTH = 10_000


def test_a_recall_dirties_a_chain_of_ten_thousand_units_without_recursion(project):
    first = project.lake.publish("charts", project.write("chart.png", b"pixels"))
    catalog, changes, ids = open_catalog(load_project(project.root)), Changes("publish"), [str(first.id)]
    with catalog.read() as state:
        [file] = [unit.file for unit in state.units_by_id(ids)]
    changes.datasets["charts"] = Attribution("charts@example.org")
    for number in range(1, LENGTH):
        unit = Unit(new_id(), "charts", f"{number}.png", "file", file, sources=(ids[-1],))
        changes.units.append(unit)
        ids.append(unit.id)
    with catalog.write() as writer:
        writer.commit(changes)
    assert not project.lake.unit(ids[-1]).is_dirty

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 150)
    try:
        project.lake.recall(ids[LENGTH // 100], reason="wrong axis")
        assert project.lake.unit(ids[-1]).is_dirty
    finally:
        sys.setrecursionlimit(limit)
    assert project.one("select count(*) from meta.units where is_dirty") == LENGTH - LENGTH // 100 - 1
