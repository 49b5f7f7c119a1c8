"""`lakegate demo`."""

from pathlib import Path
from typing import Annotated

import typer

import lakegate
from lakegate import demo as tour
from lakegate.cli.app import call, command
from lakegate.cli.output import print_json, say, say_table
from lakegate.cli.render.drill import render_summary
from lakegate.cli.render.runs import render_run


@command
def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new folder.")] = Path("lakegate-demo"),
) -> None:
    """Write a small project and send good and bad files through it."""
    call.folder = folder = call.root / directory
    tour.write_project(folder)
    lake = lakegate.open(folder, branch="main")
    results: dict[str, object] = {}

    def step(name: str, title: str, result: "lakegate.RunResult") -> None:
        results[name] = result
        if not call.as_json:
            say((title, "bold underline"))
            render_run(result)

    def show_database(title: str) -> None:
        if not call.as_json:
            say((title, "bold underline"))
            say_table(*tour.read_database(folder))

    tour.deliver_sound_months(folder)
    step("run", "1. Three districts send meter readings, as CSV, German CSV and Excel", lake.run())
    tour.deliver_litres(folder)
    step("hold", "\n2. July arrives, and north's is in litres instead of cubic metres", lake.run())
    show_database(f"\n3. The team's database, {tour.DATABASE}, has only what passed")
    correction = folder / tour.CORRECTION
    recalled = lake.recall(tour.MISREAD, reason="meters were misread", replace_with=correction)
    step(
        "recall", "\n4. East's June turns out to be wrong: recall it, and all that was built on it", recalled
    )
    show_database("\n5. The database follows, in both months that rested on it")
    results["drill"] = drill = lake.drill("readings")
    if call.as_json:
        print_json(results)
    else:
        say(("\n6. A drill: which faults would these checks catch?", "bold underline"))
        render_summary(drill)
        say("\nTo publish to PostgreSQL instead, edit `exports` in the project's lakegate.yaml.")
        say(f"The project is in {folder}. Try: ", (call.spell("status"), "cyan"))
