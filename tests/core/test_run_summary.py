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
