"""Writing the oracle's feeds and models as a project."""

import shutil
from dataclasses import dataclass, field

from machine.oracle_references import REFERENCES
from machine.oracle_tables import SENDERS
from projects import as_csv

SENT = ("id", "month", "amount", "note", "changed", "op")


@dataclass
class Names:
    """What the project calls the oracle's feeds, senders and models."""

    renamed: set[str] = field(default_factory=set)

    def of(self, name):
        return f"{name}_2" if name in self.renamed else name

    def table(self, name):
        return f"{'refined' if name in ('sales', 'items') else 'serving'}.{self.of(name)}"

    def former(self, name):
        return {"renamed_from": name} if name in self.renamed else {}

    @staticmethod
    def in_oracle(name):
        return name.rpartition(".")[2].removesuffix("_2")


def as_file(rows):
    return as_csv([{column: getattr(row, column) for column in SENT} for row in rows])


def define(project, names, contracts, models, has_set):
    feeds = {names.of(name): _feed(names, name, contract) for name, contract in contracts.items()}
    sets = {"nightly": {"feeds": list(feeds), "match": "regexp_extract(_file, '[^/]*$')"}}
    project.define({"sets": sets} if has_set else None, **feeds)
    shutil.rmtree(project.root / "models", ignore_errors=True)
    is_partitioned = contracts["sales"].partitioned
    sources = _models(names, models, is_partitioned)
    for name in models.inputs(is_partitioned):
        sql, options = sources[name]
        project.model(names.table(name), sql, **options, **names.former(name))


def _feed(names, name, contract):
    checks = [{"name": "not_negative", "expect": "count(*) filter (where amount < 0) = 0"}]
    options = {
        "key": contract.key,
        "version_by": contract.versioned and "changed",
        "track": contract.track,
        "snapshot": contract.snapshot,
        "delete_when": contract.deletes and "op = 'D'",
        "as_of": contract.dated and "left(regexp_extract(_file, '[^/]*$'), 10)::timestamp",
        "partition_by": contract.partitioned and "month",
        "sequence": contract.monthly and "month",
        "senders": contract.has_senders and {names.of(sender): names.former(sender) for sender in SENDERS},
        "derive": contract.has_senders and {"sender": "_sender"},
        "wait_for": contract.waits_for_all and "all",
    }
    return {
        "files": f"inbox/{name}/{'{sender}/' * contract.has_senders}*",
        "mode": contract.mode,
        "columns": {
            "id": "int",
            "month": "text",
            "amount": {"type": "int", "max": contract.most},
            "note": "text",
            "changed": "timestamp",
            "op": "text",
        },
        "max_quarantine": "50%",
        "checks": checks + [_references(names)] * contract.references,
        **{option: value for option, value in options.items() if value},
        **names.former(name),
    }


def _references(names):
    return {"name": REFERENCES, "references": {"note": f"{names.table('items')}.note"}}


def _models(names, models, is_partitioned):
    sales, items, total = map(names.table, ("sales", "items", "total"))
    sold = f"select distinct {'month, ' * is_partitioned}note from {sales}"
    by_month = {"partition_by": "month"} if is_partitioned else {}
    return {
        "total": (
            f"select sum(amount)::bigint as amount, count(*) as n from {sales} having count(*) > 0",
            {"checks": [{"name": "under_cap", "expect": f"amount <= {models.cap}"}]},
        ),
        "mean": (f"select amount / n as amount from {total}", {}),
        "recent": (
            f"select month, ({models.factor} * sum(sum(amount)) over (order by month))::bigint as amount "
            f"from {sales} group by month",
            {**by_month, "lookback": models.lookback},
        ),
        "sold": (f"{sold} where note in (select note from {items})", by_month)
        if models.sold == "join"
        else (sold, {**by_month, "checks": [_references(names)]}),
    }
