"""A wrong definition exits 2 with its file and line, before anything is written."""

import os

import pytest

import lakegate
from lakegate.project.document import Document
from lakegate.project.transfer import Pgp

FEED = "feeds:\n  items:\n    files: inbox/*.csv\n    columns:\n      id: int\n      qty: int\n"


@pytest.mark.parametrize(
    "more, line, hint",
    [
        ("    partiton_by: id\n", 7, "`partition_by`"),
        ("      price: {type: int, requird: true}\n", 7, "`required`"),
        ("      price: integer\n", 7, "`int`"),
        ("      price: {type: decimal(9,2)}\n", 7, "quotes"),
        ("      price: {type: int, min: cheap}\n", 7, "cheap"),
        ("      id: text\n", 7, "twice"),
        ("      _line: int\n", 7, "reserved"),
        ("    key: [idd]\n", 7, "`id`"),
        ("    mode: merge\n", 7, "key"),
        ("    mode: upsert\n", 7, "merge"),
        ("    max_quarantine: 10\n", 7, "10%"),
        ("    settle: soon\n", 7, "duration"),
        ("    as_of: strptime(name, '%Y')\n", 7, "name"),
        ("    publisher: ${NOT_SET_ANYWHERE}\n", 7, "NOT_SET_ANYWHERE"),
        ("    derive:\n      at: now()\n", 8, "now()"),
        ("    checks:\n      - expect: id > 0\n      - expect: qtty > 0\n", 9, "qtty"),
        ("    checks:\n      - expect: id >\n", 8, "syntax"),
        ("    checks:\n      - expect: id > 0\n        whithin: 5%\n", 9, "`within`"),
        ("    checks:\n      - unique: id\n        on_fail: quarantine\n", 9, "only `expect`"),
        ("    checks:\n      - drift: count(*)\n", 8, "within"),
        ("    checks:\n      - {drift: qty, within: 5%}\n", 8, "aggregate"),
        ("    checks:\n      - complete: id\n", 8, "values"),
        ("    checks:\n      - references: {id: refined.itmes.id}\n", 8, "refined.items"),
        ("    checks:\n      - query: from read_csv('/etc/hostname')\n", 8, "outside the lake"),
        ("    key: [id\n", 8, "not valid YAML"),
        ("    labels: {team: ${TEAM}}\n", 7, '"${NAME}"'),
        ("layer: [a]\n", 7, "`layers`"),
    ],
)
def test_a_wrong_contract(project, more, line, hint):
    project.write("lakegate.yaml", FEED + more)
    os.utime(project.write("inbox/1.csv", "id,qty\n1,5\n"), (0, 0))  # Long settled.
    errors = project.cli("run", code=2).err
    assert f"lakegate.yaml:{line}:" in errors and hint in errors
    assert not (project.root / "lake").exists()


@pytest.mark.parametrize(
    "file, source, line, hint",
    [
        ("serving/a.sql", "select id,\n  qtty\nfrom refined.items", 2, "qtty"),
        ("serving/a.sql", "select id\nfrom refined.itmes", 2, "refined.items"),
        ("serving/a.sql", "select id\nfrom items", 2, "layer.table"),
        ("serving/a.sql", "select id\nfrom where", 2, "syntax"),
        ("serving/a.sql", "select 1; select 2", 1, "one statement"),
        ("serving/a.sql", "delete from refined.items", 1, "SELECT"),
        ("serving/a.sql", "", 1, "one statement"),
        ("serving/a.sql", "select id, id from refined.items", 1, "two columns"),
        ("serving/a.sql", "select id,\n  random() from refined.items", 2, "random()"),
        ("serving/a.sql", "select current_date from refined.items", 1, "current_date"),
        ("serving/a.sql", "from refined.items using sample 3", 1, "seed"),
        ("serving/a.sql", "from read_csv('inbox/1.csv')", 1, "outside the lake"),
        ("serving/a.sql", "from 'inbox/1.csv'", 1, "outside the lake"),
        ("serving/a.sql", "from raw.items", 1, "not audited"),
        ("serving/a.sql", "from serving.a", 1, "serving.a reads serving.a"),
        ("refined/a.sql", "from serving.sound", 1, "later layer"),
        ("refined/items.sql", "select 1", 1, "the feed"),
        ("gold/a.sql", "select 1", 1, "layers"),
        (
            "serving/a.sql",
            "/* lakegate\npartition_by: id\nlookbak: 1\n*/ from refined.items",
            3,
            "`lookback`",
        ),
        ("serving/a.sql", "/* lakegate\npartition_by: day\n*/ from refined.items", 2, "no column `day`"),
        (
            "serving/a.sql",
            "/* lakegate\nchecks:\n- {expect: id > 0, on_fail: quarantine}\n*/ select 1",
            3,
            "only a feed",
        ),
        ("serving/a.py", "def model(:\n", 1, "syntax"),
        ("serving/a.py", "def build(): pass\n", 1, "`model`"),
    ],
)
def test_a_wrong_model(project, file, source, line, hint):
    project.write("lakegate.yaml", FEED)
    os.utime(project.write("inbox/1.csv", "id,qty\n1,5\n"), (0, 0))  # Long settled.
    project.model("serving.sound", "from refined.items")
    project.write(f"models/{file}", source)
    errors = project.cli("run", code=2).err
    assert f"models/{file}:{line}:" in errors and hint in errors
    assert not (project.root / "lake").exists()


def test_values_stay_as_written_and_anchors_and_variables_work(project, monkeypatch):
    monkeypatch.setenv("INBOX", "incoming")
    project.write(
        "lakegate.yaml",
        """
layers: [refined, marts, serving]
feeds:
  first: &shared
    settle: 0s
    learn: off
    max_quarantine: 50%
    checks:
    columns:
      code: {type: text, values: [007, no, 1.10, NULL], map: {n/a: null}}
      n: int
  second:
    <<: *shared
    files: ${INBOX}/*.csv
""",
    )
    project.model("marts.codes", "select code from refined.second")
    project.write("incoming/1.csv", "code,n\n007,1\n7,1\nno,1\n1.10,1\n1.1,1\nNULL,1\nn/a,1\n")
    project.lake.run()
    assert project.rows("from marts.codes order by 1") == [("007",), ("1.10",), ("NULL",), ("no",), (None,)]


@pytest.mark.parametrize(
    "secret",
    [
        "*Zq7",
        "*expected-Zq7",
        "!Zq7!x y",
        "@Zq7",
        '"\\Zq7"',
        '"\\UFFFFFFFF"',
        "x,Zq7: y",
        "{Zq7, Zq7}",
        "[&Zq7 a, &Zq7 b]",
    ],
)
def test_a_yaml_error_quotes_no_part_of_a_secret(secret, recwarn):
    with pytest.raises(lakegate.DefinitionError, match="f:2: ") as raised:
        Document("f", f"\n{{passphrase: {secret}}}").validate(Pgp)
    assert not ({"Z", "@"} & set(str(raised.value)) or recwarn)
