"""What `lakegate run` prints about repairs and refusals."""


def test_header_repairs_are_told_from_cell_repairs_whatever_a_column_is_called(project):
    columns = {
        "id": {"type": "int", "aliases": ["number"]},
        "headers": {"type": "int", "on_invalid": "blank"},
    }
    project.define(items={"columns": columns})
    project.drop("items", "1.csv", "number,HEADERS\n1,many\n")
    summary = "1 row; 1 repaired (headers is not an int, so it was blanked); `number` read as id\n"
    assert summary in project.cli("run").out


def test_a_refused_contract_names_the_delivery_that_fails_it(project):
    project.define(items={"columns": {"id": "int"}})
    project.send("items", "1.csv", "id\n1\n")
    project.define(items={"columns": {"id": "date"}})
    assert "items/1.csv fails type" in project.cli("run", code=3).out


def test_a_refused_model_is_named_itself_even_in_the_feeds_layer(project):
    project.define(items={"columns": {"id": "int"}})
    project.send("items", "1.csv", "id\n1\n")
    project.model("refined.copied", "FROM refined.items", checks=[{"name": "many", "expect": "count(*) > 5"}])
    assert "refined.copied fails many" in project.cli("run", code=3).out


def test_an_edit_that_waits_behind_another_tables_refusal_is_named_until_it_applies(project):
    def define(most, **derived):
        project.define(items={"columns": {"id": "int"}, "derive": derived}, others={"columns": {"id": "int"}})
        project.model("serving.ids", "select id from refined.items", checks=[{"expect": f"id <= {most}"}])

    define(5)
    project.model("serving.apart", "from refined.others")
    project.send("items", "1.csv", "id\n3\n")
    define(2, twice="2 * id")
    for command in ("run", "status"):
        assert "frozen     refined.items  no edit" in project.cli(command, code=3).out
    assert project.lake.status().frozen == ("refined.items",)
    assert project.lake.approve("serving.ids", reason="it is right").frozen == ()
    assert project.one("select twice from refined.items") == 6
