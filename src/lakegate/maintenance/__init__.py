"""Looking after a stored lake: `gc`, `compact`, `verify`, `copy`, and the purge after an erasure."""
