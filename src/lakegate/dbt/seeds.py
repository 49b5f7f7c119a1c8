"""A seed as a query, with the types that dbt gives it."""

import json
from pathlib import Path

from lakegate.dbt.parsing import DbtNode, DbtProject
from lakegate.dbt.relations import Unsupported
from lakegate.dbt.rendering import context_of
from lakegate.dbt.stand_ins import StandIns
from lakegate.engine import ident, literal
from lakegate.units import Schema

_LARGEST_MEGABYTES = 10


def load_seed(project: DbtProject, stand_ins: StandIns, seed: DbtNode) -> tuple[str, Schema]:
    """Have dbt load a seed, so that macros can read it. Returns a SELECT of its rows, and its columns."""
    if Path(seed.root_path, seed.original_file_path).stat().st_size > _LARGEST_MEGABYTES * 10**6:
        raise Unsupported(f"a seed can be at most {_LARGEST_MEGABYTES} MB. Add a feed named `{seed.name}`")
    relation, database = stand_ins.prepare(seed), stand_ins.connection
    database.execute(f"DROP VIEW IF EXISTS {relation}")
    context = context_of(project, seed)
    records = context["load_agate_table"]()
    context["create_csv_table"](context["model"], records)
    context["load_csv_rows"](context["model"], records)
    schema = tuple(column[:2] for column in database.execute(f"DESCRIBE {relation}").fetchall())
    rows = database.execute(f"SELECT columns(*)::VARCHAR FROM {relation}").fetchall()
    columns = (f"cells[{n}]::{sql_type} AS {ident(name)}" for n, (name, sql_type) in enumerate(schema, 1))
    # One literal, because parsing a long VALUES list would slow every run.
    cells = f"""unnest(from_json({literal(json.dumps(rows))}, '[["VARCHAR"]]'))"""
    return f"SELECT {', '.join(columns)} FROM (SELECT {cells} AS cells)", schema
