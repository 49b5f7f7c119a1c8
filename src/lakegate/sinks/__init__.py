"""Where news of a commit goes: exports, alerts and OpenLineage."""
