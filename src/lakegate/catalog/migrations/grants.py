"""Giving new PostgreSQL tables the owner and the grants that the lake already has."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table

_OWNER = "SELECT relowner::regrole::text FROM pg_class WHERE oid = 'lakegate'::regclass"
_GRANTS = """
    SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
    FROM pg_class, aclexplode(relacl) WHERE oid = 'lakegate'::regclass AND grantee <> relowner
"""


def copy_grants(connection: Connection, tables: Sequence[Table]) -> None:
    """Let everyone do with these tables what they may do with the table `lakegate`."""
    owner = connection.exec_driver_sql(_OWNER).scalar_one()
    statements = [f"ALTER TABLE {table.name} OWNER TO {owner}" for table in tables]
    names = ", ".join(table.name for table in tables)
    for privilege, role, may_pass_on in connection.exec_driver_sql(_GRANTS).all():
        statements.append(f"GRANT {privilege} ON {names} TO {role}{' WITH GRANT OPTION' * may_pass_on}")
    for statement in statements:  # The server has quoted the roles, and a `%` in one is no placeholder.
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
