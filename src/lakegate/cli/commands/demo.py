"""`lakegate demo`."""

from pathlib import Path
from typing import Annotated

import typer

import lakegate
from lakegate import demo as tour
from lakegate.cli.app import call, command
from lakegate.cli.output import print_json, say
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
    steps: dict[str, object] = {}

    def step(name: str, title: str, result: "lakegate.RunResult") -> None:
        steps[name] = result
        if not call.as_json:
            say((f"\n{len(steps)}. {title}" if len(steps) > 1 else f"1. {title}", "bold underline"))
            render_run(result)

    tour.deliver_sound_months(folder)
    step("run", "Six months of meter readings and a day of surveys arrive", lake.run())
    correction = folder / tour.CORRECTION
    recalled = lake.recall(tour.MISREAD, reason="meters were misread", replace_with=correction)
    step("recall", "June turns out to be wrong: recall it, and all that was built on it", recalled)
    tour.deliver_litres(folder)
    step("hold", "July arrives in litres instead of cubic metres", lake.run())
    steps["drill"] = drill = lake.drill("readings")
    if call.as_json:
        print_json(steps)
    else:
        say(("\n4. A drill: which faults would these checks catch?", "bold underline"))
        render_summary(drill)
        say(f"\nThe project is in {folder}. Try: ", (call.spell("sql", "from serving.summary"), "cyan"))
