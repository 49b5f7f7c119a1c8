"""A database that a project exports to."""

import pytest


class Warehouse:
    def __init__(self, server):
        self.server = server
        self.name = server.new_database()
        self.url = server.url(self.name)

    def export(self, **settings):
        return {"exports": [{"format": "postgres", "to": self.url, **settings}]}

    def sql(self, query):
        return self.server.execute(query, self.name)

    def one(self, query):
        [(value,)] = self.sql(query)
        return value

    def connect(self, **options):
        import psycopg

        return psycopg.connect(self.url, **options)

    def types(self, table):
        columns = (
            f"from pg_attribute where attrelid = '{table}'::regclass and attnum > 0 and not attisdropped"
        )
        return dict(self.sql(f"select attname::text, format_type(atttypid, atttypmod) {columns}"))

    def writers(self, table, by):
        """The transactions that wrote the rows with each value of a column."""
        return dict(self.sql(f"select {by}, array_agg(distinct xmin::text) from {table} group by 1"))

    def assert_equals(self, project, *tables):
        for table in tables or project.lake.tables():
            with project.lake.sql(f"from {table}") as rows:
                names, ours = ", ".join(f'"{name}"' for name, _ in rows.schema), rows.fetchall()
            assert sorted(self.sql(f"select {names} from {table}"), key=str) == sorted(ours, key=str), table


@pytest.fixture
def warehouse(postgres):
    return Warehouse(postgres)
