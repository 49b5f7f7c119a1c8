"""What one sender's files need said about them, beyond the feed's columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lakegate.infer.date_ways import YEAR_LAST
from lakegate.infer.kinds import Assignment
from lakegate.infer.reading import Settings
from lakegate.infer.samples import Sample, SentColumn
from lakegate.infer.survey import Survey
from lakegate.infer.types import Guess
from lakegate.infer.yaml_text import comment, indented, listed, mapping, scalar
from lakegate.readers import match_key

_WHERE = "See `To settle` in the draft"


@dataclass
class DraftedDialect:
    survey: Survey
    read: Settings
    columns: dict[str, str] = field(default_factory=dict)
    """Each one's settings and comment, as YAML."""
    control: list[str] = field(default_factory=list)
    """The lines of its `control`."""
    questions: list[str] = field(default_factory=list)
    """What is left for the user to settle."""
    notes: list[str] = field(default_factory=list)
    """What the user must know, worded so that it fits every sender that it applies to."""

    def lines(self) -> Iterator[str]:
        yield from (comment(f"To settle: {question}").lstrip() for question in self.questions)
        if self.read or (self.questions and not self.columns):
            remark = "The encoding is a guess." if "encoding" in self.read else ""
            yield f"read: {mapping(self.read)}{comment(remark)}"
        if self.columns:
            yield "columns:"
            yield from indented(f"{scalar(name)}: {settings}" for name, settings in self.columns.items())


def dialect_of(
    sample: Sample, assignments: Mapping[str, Assignment], guesses: Mapping[str, Guess], usual: Sequence[str]
) -> DraftedDialect:
    """`guesses` has the feed's columns, and `usual` those that at least half of its senders send."""
    dialect = DraftedDialect(sample.survey, sample.survey.read_options(sample.decimal))
    sent_as = {assignments[sent.name].column: sent for sent in sample.columns}
    column_keys = set(map(match_key, guesses))
    sure: list[str] = []
    unsure: list[str] = []
    for name, guess in guesses.items():
        if sent := sent_as.get(name):
            assignment = assignments[sent.name]
            aliases = [
                alias for alias in (sent.name, *sent.former_names) if match_key(alias) not in column_keys
            ]
            (sure if assignment.is_sure else unsure).extend(f"`{alias}` as {name}" for alias in aliases)
            _add_settings(dialect, sent, assignment, guess, aliases)
            _add_doubts(dialect, name, sent, guess)
            if assignment.doubt:
                _add_resemblance(dialect, assignment)
    if sure:
        dialect.notes.append(f"reading {', '.join(sure)}")
    if unsure:
        dialect.notes.append(
            f"reading {', '.join(unsure)}, though only types and places suggest it. Check that"
        )
    resembled = {assignment.resembles for assignment in assignments.values()}
    if absent := [name for name in usual if name not in sent_as and name not in resembled]:
        dialect.notes.append(
            f"no header was matched to {', '.join(absent)}. If one means that, give `aliases`"
        )
    numbers = {sent.name: name for name, sent in sent_as.items() if guesses[name].is_number}
    dialect.control = sample.control.yaml(numbers)
    dialect.notes += sample.control.notes()
    if dialect.read.get("header") is False and list(sent_as) != list(guesses):
        dialect.questions.append(
            "it sends no header, so the feed's `columns` must be its fields, in order. Are they?"
        )
        dialect.notes.append(
            f"without a header, its fields are taken for the feed's columns in order. {_WHERE}"
        )
    if (
        isinstance(header_row := dialect.read.get("header_row") or _header_row(sample.survey), int)
        and header_row > 1
    ):
        dialect.read["header_row"] = header_row
        dialect.notes.append(f"all above line {header_row} is taken for titles, by `read.header_row`")
    return dialect


def _header_row(survey: Survey) -> int | None:
    """Return the header's line if every file has it there, and some have a full row above it."""
    lines = {file.source.detected.get("header_row") for file in survey.files}
    return lines.pop() if len(lines) == 1 and any(file.lines_above_header for file in survey.files) else None


def _add_settings(
    dialect: DraftedDialect, sent: SentColumn, assignment: Assignment, guess: Guess, aliases: list[str]
) -> None:
    # While several ways are open, the gate holds each file whose own values do not choose among them.
    formats = list(dict.fromkeys(one for way in sent.as_time for one in way.formats)) if guess.is_time else []
    remarks = []
    if aliases and assignment.clues:
        remarks.append(
            f"matched by {', '.join(assignment.clues)}{'' if assignment.is_sure else ' alone: check it'}"
        )
    if formats and sent.ways.settled_by:
        remarks.append(f"{sent.ways.settled_by} show the format")
    lists = {
        "aliases": [*filter(None, [dialect.survey.exact_headers.get(sent.name)]), *aliases],
        "formats": formats,
    }
    settings = [f"{option}: {listed(values)}" for option, values in lists.items() if values]
    settings += [f"at: {at}"] if (at := dialect.survey.reading.spans.get(sent.name)) else []
    if settings:
        dialect.columns[assignment.column] = f"{{{', '.join(settings)}}}{comment('; '.join(remarks))}"


def _add_resemblance(dialect: DraftedDialect, assignment: Assignment) -> None:
    name, other = assignment.column, assignment.resembles
    dialect.questions.append(
        f"is {name} the same as {other}, in the same unit? If so, drop the column and make it an alias."
    )
    dialect.notes.append(f"{name} is kept apart from {other}, since {assignment.doubt}. {_WHERE}")


def _add_doubts(dialect: DraftedDialect, name: str, sent: SentColumn, guess: Guess) -> None:
    if guess.is_time and len(sent.as_time) > 1:
        choices = " or ".join(listed(way.formats) for way in sent.as_time)
        dialect.questions.append(f"are the `formats` of {name} {choices}? Keep only the right one.")
        parts = "year, month and day" if any(way.is_year_first for way in sent.as_time) else "day and month"
        dialect.notes.append(f"the order of {parts} in {name} is open, so a run holds such files. {_WHERE}")
    if guess.is_time and sent.ways.is_year_assumed:
        dialect.notes.append(f"in {name}, {YEAR_LAST}")
    # A lone point is taken for a decimal one, which only commas between the fields make all but certain.
    is_taken = guess.type != "int" and sent.guess.is_number
    has_commas = all(file.source.detected.get("delimiter") == "," for file in dialect.survey.files)
    if sent.guess.open_mark and guess.is_number and not (is_taken and has_commas):
        dialect.questions.append(
            f"is `{sent.guess.open_mark}` in {name} a fraction or thousands? "
            'Give `read` either `decimal: "."` or `decimal: ","`, and check the type.'
        )
        outcome = "takes its points for decimal ones" if is_taken else "accepts no such value"
        dialect.notes.append(f"the decimal mark of {name} is open, so a run {outcome}. {_WHERE}")
    fits = sent.as_time if guess.is_time else sent.families & {"int", "fraction"} or not guess.is_number
    if sent.values and not fits:
        dialect.notes.append(f"{name} has odd values. A run will quarantine those that are no {guess.type}")
