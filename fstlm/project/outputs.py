"""The outputs that a recipe asks for. The name says what is written, and the extension says how."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import fstlm
from fstlm.api.formats import FORMATS, format_to_write
from fstlm.api.types import Loaded
from fstlm.base.errors import FstlmError, did_you_mean
from fstlm.project.exports import is_export
from fstlm.project.inputs import Inputs
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.formats.symbol_tables import beside

# What an output holds for a state, or for None where it is one file. A state may have nothing to write.
Content = Callable[[str | None], Loaded | Vocabulary | None]

_FOR_STATES = "turns with states, or a states table"
# For each name: what its formats hold, and what the recipe needs to make it.
_KINDS = {
    "grammar": (("network", "grammar"), "a grammar"),
    "model": (("model", "network", "stored"), ""),
    "vocabulary": (("text",), ""),
    "states": (("stored",), _FOR_STATES),
    "states/*": (("model", "network", "stored"), _FOR_STATES),
    "grammars/*": (("network", "grammar"), _FOR_STATES),
    "rescorer": (("stored",), "dev turns with N-best lists"),
}
_USUAL = (
    "grammar.fst",
    "grammar.fsg",
    "model.arpa",
    "model.fst",
    "model.fstlm",
    "states.fstlm",
    "rescorer.fstlm",
)


@dataclass(frozen=True)
class Output:
    """One entry of the recipe's `outputs`, such as `model.arpa` or `states/*.fst`."""

    name: str
    inputs: Inputs

    @classmethod
    def wanted(cls, inputs: Inputs) -> list["Output"]:
        """Those of the recipe but its exports, if each can be made, or else the usual ones."""
        usual = (cls(name, inputs) for name in _USUAL)
        if not inputs.recipe.outputs:
            return [output for output in usual if output._is_possible]
        return [cls(name, inputs)._checked() for name in inputs.recipe.outputs if not is_export(name)]

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_word_model(self) -> bool:
        """Whether it is the general model, in a format that has no classes."""
        return self.kind == "model" and format_to_write(self.name, None).holds == "model"

    def paths(self) -> list[str]:
        """Every file that it may write."""
        own = list(self._by_state().values())
        return own + [beside(one, "words.txt").as_posix() for one in own if self._has_own_table]

    def write(self, content: Content, folder: Path) -> None:
        recipe = self.inputs.recipe
        for state, name in self._by_state().items():
            if (thing := content(state)) is not None:
                own = beside(folder / name, "words.txt") if self._has_own_table else None
                fstlm.save(thing, folder / name, words=recipe.path(recipe.words) if recipe.words else own)

    @property
    def _has_own_table(self) -> bool:
        return not self.inputs.recipe.words and format_to_write(self.name, None).name in ("fst", "fst-text")

    @property
    def _is_possible(self) -> bool:
        inputs = self.inputs
        has = {
            "grammar": inputs.grammar,
            "rescorer": inputs.dev and inputs.dev.with_lists,
            "model": True,
            "vocabulary": True,
        }
        return bool(has.get(self.kind, inputs.states))

    def _by_state(self) -> dict[str | None, str]:
        if "*" not in self.kind:
            return {None: self.name}
        return {state: self.name.replace("*", stem) for state, stem in _stems(self.inputs.states).items()}

    def _checked(self) -> "Output":
        place = self.inputs.recipe.place("outputs", self.name)
        if self.kind not in _KINDS:
            names = [*_KINDS, "grammar/RUNTIME", "model/RUNTIME"]
            remedy = did_you_mean(self.kind, _KINDS, f"its name is one of {', '.join(names)}")
            raise FstlmError(f"there is no output {self.name}", place, remedy)
        holds, needs = _KINDS[self.kind]
        writable = (one for one in FORMATS.values() if one.holds in holds and one.is_writable)
        names = [self.kind + extension for one in writable for extension in one.extensions]
        if re.sub(r"\.(gz|bz2|xz)$", "", self.name) not in names:
            raise FstlmError(f"{self.name} cannot be written", place, f"choose from {', '.join(names)}")
        if not self._is_possible:
            raise FstlmError(f"{self.name} needs {needs}", place, "add that, or remove this output")
        return self


def _stems(states: Iterable[str]) -> dict[str, str]:
    """A file name for each state, distinct even where case is ignored."""
    stems, seen = {}, Counter[str]()
    for state in sorted(states):
        stem = re.sub(r"[^\w+-]", "_", state)[:50]
        seen[stem.casefold()] += 1
        stems[state] = stem if seen[stem.casefold()] == 1 else f"{stem}~{seen[stem.casefold()]}"
    return stems
