import json

import meters
import pytest
from integration_parts import recipe

READINGS = "subscriber,period,region,index\nA,2026-01,east,1\nA,2026-02,east,3\nA,2026-03,east,7"


def write(project, model, given, expect):
    project.write(
        "tests/a.yaml", json.dumps({"tests": {"it": {"model": model, "given": given, "expect": expect}}})
    )


def test_the_recipe_passes_and_shows_its_diff(project):
    meters.define(project)
    [test], [diff] = (recipe("changes.md", "Testing models", language) for language in ("yaml", "text"))
    project.write("tests/consumption.yaml", test)
    assert project.cli("test", "--json").json["passed"] == 1
    project.write("tests/consumption.yaml", test.replace("02, 30", "02, 31"))
    assert project.cli("test", code=1).out == diff
    assert not (project.root / "lake").exists()


def test_models_in_between_are_built_and_tables_may_be_files(project):
    meters.define(project)
    project.write("tests/readings.csv", READINGS)
    write(project, "serving.total", {"refined.readings": "readings.csv"}, "m3\n6")
    project.cli("test", "serving.total")
    assert "`serving.total`" in project.cli("test", "serving.totl", code=2).err


def test_a_partition_sees_only_its_window(project):
    meters.define(project)
    running = "select period, sum(index) over (order by period) as total from refined.readings"
    project.model("serving.running", running, partition_by="period", lookback=1)
    write(project, "serving.running", {"refined.readings": READINGS}, "total\n10\n4\n1")
    project.cli("test")


def test_repeats_and_nulls_count_but_float_noise_does_not(project):
    project.model(
        "serving.a", "from (values (0.1::double + 0.2::double, null::text), (1, 'x'), (1, 'x')) t(n, s)"
    )
    write(project, "serving.a", {}, "n,s\n0.3,\n1,x")
    difference = project.cli("test", "--json", code=1).json["tests"][0]["difference"]
    assert difference == {"columns": ["n", "s"], "missing": [], "unexpected": [["1", "x"]], "matching": 2}


def test_python_models_as_subject_and_as_input(project):
    meters.define(project)
    header = '"""lakegate\ninputs: [refined.readings]\n"""\n'
    project.write("models/refined/rows.py", f"{header}def model(t):\n    return [{{'n': 6 // t.num_rows}}]\n")
    project.model("serving.next", "select n + 1 as n from refined.rows")
    for given, code in (
        ({"refined.readings": READINGS}, 0),
        ({"refined.rows": "n\n2"}, 0),
        ({"refined.readings": "index"}, 1),
    ):
        write(project, "serving.next", given, "n\n3")
        project.cli("test", code=code)


@pytest.mark.parametrize(
    ("model", "given", "expect", "code", "cause"),
    [
        ("serving.totl", {}, "m3", 2, "`serving.total`"),
        ("refined.consumption", {"serving.total": "m3"}, "m3", 2, "is not built from"),
        ("serving.total", {"serving.summary": "m4\n1"}, "m3", 2, "no column `m4`"),
        ("serving.total", {"serving.summary": "m3\n2.6"}, "m3\n3", 2, "`2.6` does not fit"),
        ("serving.total", {"serving.summary": "m3\n1,2"}, "m3", 2, "row 1 has 2 cells"),
        ("serving.total", {"serving.summary": "gone.csv"}, "m3", 2, "gone.csv cannot be read"),
        ("serving.total", {"serving.summary": "m3\n3"}, "m3\n2.6", 1, "`2.6` does not fit"),
        ("serving.total", {"serving.summary": "m3\n3"}, "m4\n3", 1, "no column `m4`"),
    ],
)
def test_a_wrong_test_says_why(project, model, given, expect, code, cause):
    meters.define(project)
    write(project, model, given, expect)
    output = project.cli("test", code=code).text
    assert cause in output and "tests/a.yaml" in output
