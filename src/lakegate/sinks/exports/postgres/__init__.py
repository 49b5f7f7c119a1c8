"""The export to PostgreSQL, in which all tables switch in one transaction."""
