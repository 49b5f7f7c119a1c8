"""Exports: the published tables, for engines and databases that do not know Lakegate."""
