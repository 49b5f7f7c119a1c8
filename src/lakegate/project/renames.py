"""What `renamed_from` says, and whether it can be true."""

from collections.abc import Iterator, Mapping

from lakegate.project.folder import Project, feed_table


def former_tables(project: Project) -> dict[str, str]:
    """Return the former name of each renamed table. Raises DefinitionError."""
    feeds, models, document = project.feeds, project.models, project.document
    for name, feed in feeds.items():
        senders = {sender: settings.renamed_from for sender, settings in feed.senders.items()}
        for sender, problem in _problems(senders):
            raise document.error(("feeds", name, "senders", sender, "renamed_from"), problem)
    former = {
        feed_table(name): feed.renamed_from and feed_table(feed.renamed_from) for name, feed in feeds.items()
    }
    former |= {name: model.former_name for name, model in models.items()}
    for table, problem in _problems(former):
        if feed_name := project.feed_of(table):
            raise document.error(("feeds", feed_name, "renamed_from"), problem)
        raise models[table].header.error(("renamed_from",), problem)
    return {name: old for name, old in former.items() if old}


def _problems(former: Mapping[str, str | None]) -> Iterator[tuple[str, str]]:
    claimed: dict[str, str] = {}
    for name, old in former.items():
        if old in former:
            yield (
                name,
                f"`{old}` is still defined. To use a name again, run the rename first, then remove this key",
            )
        elif old and claimed.setdefault(old, name) != name:
            yield name, f"`{claimed[old]}` is renamed from `{old}` too"
