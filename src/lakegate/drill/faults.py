"""The faults. Each turns a target into a corrupted copy, or raises NotApplicable."""

from collections.abc import Callable
from dataclasses import replace

from lakegate.drill import value_faults
from lakegate.drill.copies import Copy, edited
from lakegate.drill.specimen import PLACE, Column, Specimen
from lakegate.drill.targets import NotApplicable, Target
from lakegate.drill.value_faults import multiplying
from lakegate.engine import ident, idents, literal, same_key
from lakegate.project.learn import Fault
from lakegate.readers import Field
from lakegate.units.hidden import HIDDEN

# Spread through the file, so that in sorted data they do not amount to one category.
_A_THIRD = f"{PLACE} % 3 = 2"
_A_HALF = f"{PLACE} % 2 = 1"
_MOST_CATEGORIES = 500


def late_arrival(target: Target) -> Copy:
    rows = target.rows(_A_THIRD)
    return _dropping(target.specimen, rows, f"{target.changing(rows)} left out")


def duplicated(target: Target) -> Copy:
    rows, source = target.rows(_A_THIRD), target.specimen.rows
    again = (
        f"SELECT * REPLACE (_line + (SELECT max(_line) FROM {source}) AS _line) FROM {source} WHERE {rows}"
    )
    copy = Copy.of(target.specimen, f"{target.changing(rows)} sent twice")
    return replace(copy, rows=f"(FROM {source} UNION ALL {again})")


def schema_changed(target: Target) -> Copy:
    if not target.specimen.names_its_fields:
        raise NotApplicable("the file's fields are known by their places, not by a header")
    column = target.column("column to rename", lambda column: not column.path)
    if column.path:
        raise NotApplicable(f"{column.name} is nested, so it has no header to rename")
    cell, rows, header = column.field, target.rows(), f"{column.name}_value"
    while header in (field.header for field in target.specimen.fields):
        header += "_new"
    copy = Copy.of(target.specimen, f"{column.name} renamed {header}", column)
    if target.count(rows) == target.specimen.checked:
        return replace(
            copy,
            fields=tuple(replace(field, header=header) if field == cell else field for field in copy.fields),
        )
    moved = replace(edited(cell, f"NOT {rows}", "NULL", cell.kind), header=header)
    copy = copy.setting(column, rows, "NULL")
    return replace(
        copy, fields=(*copy.fields, moved), description=f"{copy.description} in {target.changing(rows)}"
    )


def unit_changed(target: Target) -> Copy:
    column = target.measure()
    rows = f"({target.rows()} AND {column.number} <> 0 AND isfinite({column.number}::DOUBLE))"
    description = f"{column.name} ×1,000 in {target.changing(rows)}"
    return multiplying(target, column, rows, str(column.number), 1000, description)


def missing_partition(target: Target) -> Copy:
    specimen = target.specimen
    pinned = specimen.columns.get(target.pin.column or "")
    if target.pin.where:
        return _dropping(specimen, target.rows(), f"{target.changing(target.rows())} left out", pinned)
    column = pinned or _category(target)
    name = ident(column.name)
    # The second largest: losing the largest is also a drop in volume, and small ones may come and go.
    values = target.session.rows(f"""
        SELECT {name}::VARCHAR FROM {specimen.rows} WHERE {name} IS NOT NULL GROUP BY {name}
        ORDER BY count(*) DESC, {name} LIMIT 2""")
    value = values[-1][0] if values else None
    rows = target.rows(f"{name}::VARCHAR = {literal(value)}")
    shown = HIDDEN if column.mask else value
    return _dropping(specimen, rows, f"{column.name} {shown} left out: {target.changing(rows)}", column)


def type_drift(target: Target) -> Copy:
    specimen, rows = target.specimen, target.rows()
    if name := {"csv": "CSV", "xml": "XML", "fixed": "fixed width"}.get(specimen.format):
        raise NotApplicable(f"{name} has no types: every value is sent as text")

    def is_typed(column: Column) -> bool:
        return bool(column.number and target.count(f"{rows} AND {_is_typed(column)}"))

    column = target.column("number that is sent as a number", is_typed)
    if specimen.is_columnar and 0 < target.count(rows) < specimen.checked:
        raise NotApplicable(
            f"a {specimen.format.title()} column has one type, and `where` picks only some rows"
        )
    rows = f"({rows} AND {_is_typed(column)})"
    copy = Copy.of(specimen, f"{column.name} sent as text in {target.changing(rows)}", column)
    return copy.setting(column, rows, column.field.text, "'text'", "VARCHAR")


def null_spike(target: Target) -> Copy:
    column = target.column("column with values", lambda column: True)
    rows = f"({target.rows(_A_HALF)} AND {ident(column.name)} IS NOT NULL)"
    copy = Copy.of(target.specimen, f"{column.name} empty in {target.changing(rows)}", column)
    return copy.setting(column, rows, "NULL")


def constant(target: Target) -> Copy:
    column = target.column("column that varies", lambda column: column.distinct > 1)
    cell, name = column.field, ident(column.name)
    # The middle value, so that it is the sameness that shows and not the size.
    text, kind = target.session.row(f"""
        SELECT {cell.text}, {cell.kind} FROM {target.specimen.rows} WHERE {name} IS NOT NULL
        ORDER BY {column.number or name}, _line LIMIT 1 OFFSET {column.filled // 2}""")
    rows = f"({target.rows()} AND {cell.text} IS DISTINCT FROM {literal(text)})"
    shown = HIDDEN if column.mask else text[:20]
    copy = Copy.of(target.specimen, f"{column.name} set to {shown} in {target.changing(rows)}", column)
    return copy.setting(column, rows, literal(text), literal(kind))


def swapped_columns(target: Target) -> Copy:
    def partner(column: Column) -> Column | None:
        alike = (other for other in target.sent if other != column and _family(other) == _family(column))
        return next((other for other in alike if target.count(_differ(column, other))), None)

    first = target.column("two columns of one type", partner)
    if not (second := partner(first)):
        raise NotApplicable(
            f"no other column has the type of {first.name}" + " and a mask" * bool(first.mask)
        )
    rows = f"({target.rows()} AND {_differ(first, second)})"
    description = f"{first.name} and {second.name} swapped in {target.changing(rows)}"
    copy = Copy.of(target.specimen, description, first)
    for column, other in ((first, second.field), (second, first.field)):
        copy = copy.setting(column, rows, other.text, other.kind)
    return copy


def stale(target: Target) -> Copy:
    specimen, previous = target.specimen, target.previous()
    if previous is None or previous.format != specimen.format:
        raise NotApplicable("there is no earlier delivery in this format to repeat")
    shared = {name: column.cell for name, column in previous.columns.items() if column.cell and column.filled}

    def can_repeat(column: Column) -> bool:
        return column.name in shared and column.distinct > 1 and not target.identifies(column)

    first = target.column(f"varying column in common with {previous.batch.name}", can_repeat)
    if first.name not in shared:
        raise NotApplicable(f"{previous.batch.name} has no values of {first.name}")
    columns = [first] if target.pin.column else list(filter(can_repeat, target.sent))
    source = _beside_previous(target, previous, [shared[column.name] for column in columns])
    paired = f"{target.rows()} AND _lg_is_paired IS TRUE"
    differs = [
        f"{column.field.text} IS DISTINCT FROM _lg_old_text{index}" for index, column in enumerate(columns)
    ]
    tallies = ", ".join(f"count(*) FILTER ({condition})" for condition in differs)
    counts = target.session.row(f"SELECT {tallies} FROM {source} WHERE {paired}")
    liveliest = columns[counts.index(max(counts))]
    rows = f"({paired} AND ({' OR '.join(differs)}))"
    subject = liveliest.name + (" and others" if sum(map(bool, counts)) > 1 else "")
    description = f"{subject} as in {previous.batch.name}, in {target.changing(rows, source)}"
    copy = Copy(source, specimen.fields, description, liveliest)
    for index, column in enumerate(columns):
        copy = copy.setting(column, rows, f"_lg_old_text{index}", f"_lg_old_kind{index}")
    return copy


def truncated(target: Target) -> Copy:
    column = target.column(
        "text to cut short",
        lambda column: column.type == "VARCHAR" and not target.is_measure(column) and column.length >= 3,
    )
    text = column.field.text
    rows = f"({target.rows()} AND length({text}) > 2)"
    half = f"left({text}, (length({text}) + 1) // 2)"
    copy = Copy.of(
        target.specimen, f"{column.name} cut to half its length in {target.changing(rows)}", column
    )
    return copy.setting(column, rows, f"rtrim({half}, '.eE+-')" if column.number else half)


def outlier(target: Target) -> Copy:
    column = target.measure()
    is_finite = f"isfinite({column.number}::DOUBLE)"
    largest, middle = target.session.row(f"""
        SELECT nullif(arg_max({column.number}, abs({column.number}::DOUBLE)), 0)::VARCHAR,
               quantile_disc({PLACE}, 0.5)
        FROM {target.specimen.rows} WHERE {is_finite}""")
    if largest is None:
        raise NotApplicable(f"{column.name} is always zero")
    rows = f"({target.rows(f'{PLACE} = {middle}')} AND {is_finite} IS TRUE)"
    description = f"{column.name} 100 times its largest value in {target.changing(rows)}"
    return multiplying(target, column, rows, literal(largest), 100, description)


DEFAULT_FAULTS: dict[Fault, Callable[[Target], Copy]] = {
    "late_arrival": late_arrival,
    "duplicated": duplicated,
    "schema_changed": schema_changed,
    "unit_changed": unit_changed,
    "missing_partition": missing_partition,
    "type_drift": type_drift,
    "null_spike": null_spike,
    "constant": constant,
    "swapped_columns": swapped_columns,
    "stale": stale,
    "truncated": truncated,
    "outlier": outlier,
}
FAULTS: dict[Fault, Callable[[Target], Copy]] = {
    **DEFAULT_FAULTS,
    "zone_shifted": value_faults.zone_shifted,
    "day_month_swapped": value_faults.day_month_swapped,
    "misaligned": value_faults.misaligned,
    "precision_lost": value_faults.precision_lost,
    "case_changed": value_faults.case_changed,
    "separator_changed": value_faults.separator_changed,
    "sign_flipped": value_faults.sign_flipped,
    "placeholder": value_faults.placeholder,
    "leading_zeros_lost": value_faults.leading_zeros_lost,
}
IN_TRANSIT: tuple[Fault, ...] = ("late_arrival", "duplicated", "missing_partition")
"""Rows may be lost or repeated after the sender has counted them. A wrong value is in its totals too."""


def _dropping(specimen: Specimen, rows: str, description: str, column: Column | None = None) -> Copy:
    return Copy(f"(FROM {specimen.rows} WHERE NOT {rows})", specimen.fields, description, column)


def _category(target: Target) -> Column:
    feed, most = target.feed, min(target.specimen.checked // 2, _MOST_CATEGORIES)

    def is_listed(column: Column) -> bool:
        return column.name in feed.columns and bool(feed.columns[column.name].values)

    categories = [
        column
        for column in target.specimen.columns.values()
        if column.distinct > 1
        and (
            column.name == feed.partition_by
            or is_listed(column)
            or (
                column.type in ("VARCHAR", "DATE")
                and not target.is_measure(column)
                and column.distinct <= most
            )
        )
    ]
    if not categories:
        raise NotApplicable("no column sorts the delivery's rows into categories")
    return min(
        categories,
        key=lambda column: (
            column.name != feed.partition_by,
            not is_listed(column),
            column.name not in feed.columns,
            column.name not in target.in_models,
            column.distinct,
        ),
    )


def _is_typed(column: Column) -> str:
    return f"{column.field.text} IS NOT NULL AND {column.field.kind} <> 'text'"


def _family(column: Column) -> tuple[str, bool, str | None, bool]:
    """Return what two columns must share to be swapped. In an unmasked column, a masked value would show."""
    native = column.field.native
    return column.type, column.number is None, native and native[1], column.mask is None


def _differ(first: Column, second: Column) -> str:
    return f"{ident(first.name)} IS DISTINCT FROM {ident(second.name)}"


def _beside_previous(target: Target, previous: Specimen, cells: list[Field]) -> str:
    """The specimen's rows with the earlier cells: those of the same thing, or else from the same position."""
    columns = target.specimen.columns
    entity_key = [
        name
        for name in target.feed.key
        if name != target.feed.partition_by and not columns[name].is_time and columns[name].distinct > 1
    ]
    old = ", ".join(
        f"{cell.text} AS _lg_old_text{index}, {cell.kind} AS _lg_old_kind{index}"
        for index, cell in enumerate(cells)
    )

    def paired(key: list[str]) -> str:
        earlier = f"""
            SELECT DISTINCT ON ({idents(key)}) {idents(key)}, {old}, true AS _lg_is_paired
            FROM {previous.rows} WHERE {PLACE} IS NOT NULL ORDER BY {PLACE} DESC"""
        return f"""(
            SELECT new.*, old.* EXCLUDE ({idents(key)})
            FROM {target.specimen.rows} new LEFT JOIN ({earlier}) old ON {same_key(key, "new", "old")})"""

    return paired(entity_key if entity_key and target.count("_lg_is_paired", paired(entity_key)) else [PLACE])
