def test_results_show_as_tables_with_their_text_escaped(project):
    project.define(items={"columns": {"<i>": "text"}, "checks": [{"expect": "count(*) < 2"}]})
    result = project.send("items", "a&b.csv", "<i>\n<script>\n<b>\n")
    lake = project.lake
    for shown in (result, lake.status(), lake.show("items/a&b.csv"), lake.unit("items/a&b.csv")):
        assert "items/a&amp;b.csv" in shown._repr_html_()
    assert "&lt;i&gt; VARCHAR" in lake.show("refined.items")._repr_html_()
    html = lake.sql("from raw.items")._repr_html_()
    assert "<th>&lt;i&gt;</th>" in html and "<td>&lt;script&gt;</td>" in html


def test_only_the_first_rows_are_fetched(project):
    html = project.lake.sql("from range(1000000000000)")._repr_html_()
    assert html.count("<td>") == 20 and "more rows" in html
