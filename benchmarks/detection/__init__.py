"""How many faults the learned checks stop, and how much sound data they hold. See docs/learned-checks.md."""
