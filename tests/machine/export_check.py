"""A PostgreSQL export must equal the lake, or else `status` must say that it is behind."""

from machine.comparison import same
from machine.observation import counted


class ExportCheck:
    def __init__(self, warehouse):
        from psycopg.rows import dict_row

        self._warehouse = warehouse
        # It stays open while the database turns new connections away.
        self._connection = warehouse.connect(autocommit=True, row_factory=dict_row)
        self.is_up = True
        self._exported_commit = None

    def allow_connections(self, is_allowed):
        self._warehouse.server.execute(
            f"ALTER DATABASE {self._warehouse.name} ALLOW_CONNECTIONS {is_allowed}"
        )
        self.is_up = is_allowed

    def check(self, names, seen):
        status = seen.status
        listed = self._connection.execute(
            "select schemaname || '.' || tablename as name from pg_tables "
            "where schemaname in ('refined', 'serving') and tablename <> '_lakegate_tables'"
        )
        exported = {record["name"] for record in listed}
        tables = {
            name: counted(self._connection.execute(f"select * from {table}") if table in exported else ())
            for name, table in zip(seen.tables, map(names.table, seen.tables), strict=True)
        }
        if self.is_up:
            same("the export", tables, seen.tables)
            assert exported <= set(map(names.table, seen.tables)), f"the export still has {exported}"
            same("status: behind", (status.behind, status.has_unfinished_erasure), ((), False))
            self._exported_commit = status.commit
        elif tables != seen.tables:
            assert status.behind, "the export differs from the lake, and status does not say so"
        for sink in status.behind:  # An edit with no commit may also be due, as it can change a comment.
            missed = (status.commit or 0) - (self._exported_commit or 0)
            assert sink.cause and sink.commits <= missed, (
                f"{missed} commits were missed, and status says {sink}"
            )

    def close(self):
        self._connection.close()
