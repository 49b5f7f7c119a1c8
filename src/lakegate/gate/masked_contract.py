"""The uses of a masked column that would show its values, or that need them after they are gone."""

from collections.abc import Iterator, Mapping, Sequence

from lakegate import checks
from lakegate.checks.masks import Masks
from lakegate.engine import syntax
from lakegate.project import Check, Feed, feed_table
from lakegate.project.fields import Misplaced
from lakegate.readers.names import leads_into

_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")
_NEED_NO_VALUE = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "SUBQUERY")
_STATES = {"hash": "hashed", "redact": "redacted", None: "not masked"}


def check_masks(feed: Feed) -> None:
    """Raise `Misplaced` for the first setting that cannot work with the feed's masks."""
    if not (masks := Masks.of(feed)):
        return
    _check_options(feed, masks)
    _check_overlaps(feed)
    for index, check in enumerate(feed.named_checks):
        try:
            problem = _stored_use_problem(check, masks) if check.drift or checks.reads(check) else None
        except syntax.BadSql as error:
            problem = str(error)
        if problem:
            raise Misplaced(("checks", index), problem)


def check_references(feed: Feed, feeds: Mapping[str, Feed]) -> None:
    """Raise `Misplaced` if `references` joins two feeds' columns whose stored values can never be equal."""
    by_table = {feed_table(name).lower(): other for name, other in feeds.items()}
    for index, check in enumerate(feed.checks):
        for column, target in (check.references or {}).items():
            layer, table, name = target.split(".", 2)
            if not (other := by_table.get(f"{layer}.{table}".lower())):
                continue
            own, theirs = Masks.of(feed).on(column), Masks.of(other).on(name)
            if own != theirs or own == "redact":
                raise Misplaced(
                    ("checks", index, "references"),
                    f"`{column}` is {_STATES[own]} and {target} is {_STATES[theirs]}, so they never match. "
                    "Give both `mask: hash`",
                )


def _check_options(feed: Feed, masks: Masks) -> None:
    deciding = masks.read_by(f"SELECT {feed.delete_when}") if feed.delete_when else []
    needs: dict[str, tuple[Sequence[str | None], str]] = {
        "partition_by": ([feed.partition_by], "a partition's value is its name, in the catalog and in paths"),
        "version_by": ([feed.version_by], "a masked value has no order"),
        "delete_when": (deciding, "it is computed from the stored rows"),
    }
    for option, (names, cause) in needs.items():
        for name in filter(masks.on, names):
            problem = f"`{option}` cannot use `{name}`, which is {_masked(feed, name or '')}: {cause}"
            raise Misplaced((option,), f"{problem}. Use another column, or remove the mask")
    for option, names in {"key": feed.key, "track": feed.track}.items():
        for name in (name for name in names if masks.on(name) == "redact"):
            problem = f"`{option}` cannot use `{name}`, which is redacted and so always NULL"
            raise Misplaced((option,), f"{problem}. Use `mask: hash`")


def _masked(feed: Feed, name: str) -> str:
    return "derived from a masked column" if name.lower() in map(str.lower, feed.derive) else "masked"


def _check_overlaps(feed: Feed) -> None:
    """Refuse an unmasked column that has a masked one's value within its own."""
    masked = {name: column for name, column in feed.columns.items() if column.mask}
    for name, column in feed.columns.items():
        for inner_name, inner in {} if column.mask else masked.items():
            is_nested = any(
                leads_into(path, outer)
                for outer in (name, *column.aliases)
                for path in (inner_name, *inner.aliases)
            )
            if is_nested or (column.at and inner.at and _overlap(column.at, inner.at)):
                problem = f"`{name}` holds some of `{inner_name}`, which is masked"
                raise Misplaced(("columns", name), f"{problem}. Give `{name}` a `mask` too, or remove it")


def _overlap(*spans: str) -> bool:
    firsts, lasts = zip(*(map(int, span.split("-")) for span in spans), strict=True)
    return bool(max(firsts) <= min(lasts))


def _stored_use_problem(check: Check, masks: Masks) -> str | None:
    """Return what is wrong, if anything, with a check that runs on the rows as tables hold them."""
    subject = "`drift`" if check.drift else "a check that reads another table"
    sql = checks.rules.statement(check)
    nodes = list(syntax.walk(syntax.parse(sql))) if sql else []
    named = [*check.per, *(check.references or ()), *(name for node in nodes for name in _named(node, masks))]
    for name in (name for name in named if masks.on(name) == "redact"):
        return f"{subject} sees only NULL in `{name}`, which is redacted. Use `mask: hash`, or another column"
    computed = [name for node in nodes if _needs_values(node) for name in _masked_operands(node, masks)]
    if computed:
        return (
            f"{subject} sees only the hash of `{computed[0]}`, so it can count it, group by it or join on "
            "it, and no more. Test its value in an `expect` that reads no other table"
        )
    return None


def _named(node: syntax.Node, masks: Masks) -> list[str]:
    return masks.referred_to(node) if node.get("class") == "COLUMN_REF" else []


def _needs_values(node: syntax.Node) -> bool:
    """Whether an expression would give another result for its operands' hashes."""
    if node.get("type") in _EQUALITIES:
        return any(node[side]["class"] not in ("COLUMN_REF", "SUBQUERY") for side in ("left", "right"))
    is_count = str(node.get("function_name")).lower() == "count"
    return "class" in node and not (is_count or node["type"] in _NEED_NO_VALUE)


def _masked_operands(tree: object, masks: Masks) -> Iterator[str]:
    """Yield the masked columns that are operands of an expression itself, not of one within it."""
    for item in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        is_expression = isinstance(item, dict) and "class" in item
        yield from _named(item, masks) if is_expression else _masked_operands(item, masks)
