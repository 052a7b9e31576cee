"""`build`: from a recipe to networks, models and a report."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fstlm.project import notes
from fstlm.project.cache import Cache, key_of, program_key
from fstlm.project.destination import Destination
from fstlm.project.recipe import Recipe
from fstlm.text import files
from fstlm.text.files import FilePath

_COLUMNS = {"ngrams": ("n-grams", ","), "perplexity": ("perplexity", ".2f"), "wer": ("WER %", ".1f")}


@dataclass(frozen=True)
class Build:
    """`report` holds the figures of report.json, and `ran` names the steps that the cache did not have."""

    folder: Path
    files: list[Path]
    ran: list[str]
    report: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        models = [model for model in self.report["models"] if any(map(model.get, _COLUMNS))]
        width = max(len(model["name"]) for model in models)
        lines = [name.ljust(width) for name in ("model", *(model["name"] for model in models))]
        for name, (title, form) in _COLUMNS.items():
            cells = ["-" if model.get(name) is None else format(model[name], form) for model in models]
            if set(cells) != {"-"}:
                lines = [f"{line}{cell:>12}" for line, cell in zip(lines, (title, *cells))]
        if measured := self.report["measured_on"]:
            known = measured["by_grammar"].get("in_grammar", 0)
            covered = f", {known:,} of them in the grammar" if measured["by_grammar"] else ""
            lines.append(f"Measured on {measured['file']}: {measured['sentences']:,} sentences{covered}.")
        done = f"Built {len(self.files)} files" if self.ran else "Up to date"
        return "\n".join([*lines, f"{done}; see {self.folder / 'report.html'}"])


def build(recipe: FilePath, output: FilePath | None = None) -> Build:
    """Make what a recipe asks for in the folder `output`, which by default is `build` beside the recipe.

    A step that was finished before with the same content is not done again. Only files that a build made,
    and that are still as it left them, are ever replaced or removed.
    """
    plan, program = Recipe.read(recipe), program_key()
    destination = Destination(Path(output or os.path.join(os.path.dirname(plan.file), "build")))
    cache, key = Cache(destination.cache, program), key_of(program, os.path.basename(plan.file), plan.source)
    with files.unguarded(), destination.claimed(), notes.relayed():
        if (made := destination.finished(key, plan)) is None:
            from fstlm.project import (
                steps,
            )  # with numpy and the rest, which an unchanged project does without
            from fstlm.project.inputs import Inputs

            inputs = Inputs(plan)
            made = destination.publish(steps.run(inputs, destination, cache), key, plan, inputs.digests)
            cache.forget_unused()
        report = json.loads((destination.folder / "report.json").read_bytes())
    return Build(destination.folder, [destination.folder / name for name in made], cache.ran, report)
