from team.fixtures import postgres  # noqa: F401
