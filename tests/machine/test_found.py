"""The shortest form of each fault that random sequences have found outside the folds."""


def test_an_approval_rebuilds_the_models_though_another_delivery_still_fails_their_check(project):
    project.define(sales={"columns": {"amount": "int"}})
    project.model(
        "serving.total",
        "select sum(amount) as amount from refined.sales",
        checks=[{"expect": "amount <= 10"}],
    )
    for name, amount in [("a.csv", 1), ("b.csv", 20), ("c.csv", 30)]:
        project.drop("sales", name, [{"amount": amount}])
    project.lake.run()
    project.lake.approve("sales/b.csv", reason="a big order")
    assert project.files("published") == ["a.csv", "b.csv"]
    assert project.one("from serving.total") == 21
