"""Looking after a stored lake: `gc`, `verify` and `copy`."""
