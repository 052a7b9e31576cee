"""`states`: a table that says which dialogue state each of the system's prompts opens."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.dialogue.clustering import Wordings, cluster
from fstlm.dialogue.utterances import Utterances, place_of
from fstlm.grammar.building import Names
from fstlm.ngram.classes.classes import Classes, bare
from fstlm.text import files
from fstlm.text.corpus import Corpus
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.tables import read_table
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.verbs.classes import as_classes, token_for
from fstlm.verbs.loading import as_turns
from fstlm.wfst.network import Network

_COLUMNS = ("state", "turns", "prompt")
_PROSE = Reading(lower=True, strip_punctuation=True)
_NUMBERS = re.compile(r"(?<!\S)[^\s\d]?\d\S*(?: +\d\S*)*")
_UNSPOKEN = re.compile(r"[=+<>|]")  # a spreadsheet would take the first two for a formula


@dataclass(frozen=True, eq=False)
class StateTable:
    """States by generalized prompt. An empty state leaves a prompt to the general model."""

    prompts: Mapping[str, str]
    counts: Mapping[str, int] = field(default_factory=dict, repr=False)
    classes: Classes | None = field(default=None, repr=False)

    @classmethod
    def read(cls, path: FilePath, classes: Classes | None = None, reading: Reading = PLAIN) -> "StateTable":
        """From a spreadsheet with the columns `state` and `prompt`. Prompts may be written out in full."""
        table = read_table(path, reading, _COLUMNS)
        if not (table.header and {"state", "prompt"} <= set(table.header)):
            remedy = "it needs the columns state and prompt; fstlm states writes one"
            raise FstlmError("this is not a table of states", Place(table.name, 1), remedy)
        names, texts = (table.cells(table.header.index(column)) for column in ("state", "prompt"))
        prompts: dict[str, str] = {}
        for row, (name, text, prompt) in enumerate(zip(names, texts, generalized(texts, classes))):
            if text and prompts.setdefault(prompt, name) != name:
                cause = (
                    f"the prompt {prompt!r} is in both {prompts[prompt] or 'no state'} and {name or 'none'}"
                )
                raise FstlmError(cause, table.place(row), "keep one of the two rows")
        if not prompts:
            raise FstlmError("the table has no prompts", Place(table.name))
        return cls(prompts, classes=classes)

    def save(self, path: FilePath) -> None:
        """With commas if the name ends in .csv, and otherwise with tabs."""
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter="," if files.extension(path) == ".csv" else "\t", lineterminator="\n"
        )
        rows = ((state, self.counts.get(prompt, ""), prompt) for prompt, state in self.prompts.items())
        writer.writerows([_COLUMNS, *rows])
        files.write(path, [text.getvalue()])

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, self.prompts.values())))

    def state_of(self, prompt: str) -> str | None:
        """The state of the nearest prompt in the table, or None if none is near."""
        return self._states_of([prompt])[0]

    def apply(self, turns: Any) -> list[Turn]:
        """The turns with the states of their prompts. One without a prompt stays as it is."""
        turns = as_turns(turns)
        prompts = list(dict.fromkeys(turn.prompt for turn in turns if turn.prompt))
        if not prompts:
            raise FstlmError("no turn has a prompt", place_of(turns), "a table of states goes by prompts")
        found = dict(zip(prompts, self._states_of(prompts)))
        return [replace(turn, state=found[turn.prompt]) if turn.prompt else turn for turn in turns]

    def _states_of(self, prompts: list[str]) -> list[str | None]:
        wanted, names = generalized(prompts, self.classes), [*self.prompts.values(), None]
        new = [prompt for prompt in dict.fromkeys(wanted) if prompt not in self.prompts]
        nearest = dict(zip(new, self._wordings.nearest(new).tolist())) if new and self.prompts else {}
        return [self.prompts.get(prompt, names[nearest.get(prompt, -1)]) or None for prompt in wanted]

    @cached_property
    def _wordings(self) -> Wordings:
        return Wordings.of(list(self.prompts))


def states(turns: Any, *, classes: Any = None, n: int | None = None) -> StateTable:
    """Group prompts that are worded alike and, where the turns have a `ref`, answered alike.

    There are `n` states, if there are that many kinds of prompt. By default the data decides.
    """
    if n is not None and n < 1:
        raise FstlmError(f"there cannot be {n} states", remedy="ask for one or more")
    given, loaded = None if classes is None else as_classes(classes), as_turns(turns)
    asked = [turn for turn in loaded if turn.prompt]
    if not asked:
        raise FstlmError(
            "no turn has a prompt", place_of(loaded), "give each turn the prompt that it answers"
        )
    prompts = generalized([turn.prompt or "" for turn in asked], given)
    counts = dict(Counter(prompts).most_common())
    numbers = {prompt: number for number, prompt in enumerate(counts)}
    answers = Corpus.of(generalized([turn.ref or "" for turn in asked], given))
    wordings = Wordings.of(list(counts))
    groups = cluster(wordings, np.array([numbers[prompt] for prompt in prompts]), answers, n)
    names = Names()
    table: dict[str, str] = {}
    for group in np.argsort(-np.bincount(groups, list(counts.values())), kind="stable").tolist():
        members = np.flatnonzero(groups == group).tolist()
        words = dict.fromkeys(re.findall(r"\w+", wordings.key_words(members[0])))
        name = names.new("_".join(words) or "state")
        table |= dict.fromkeys((wordings.texts[member] for member in members), name)
    progress.note(f"{len(counts):,} prompts in {groups.max() + 1} states")
    return StateTable(table, counts, given)


def generalized(texts: Iterable[str], classes: Classes | None) -> list[str]:
    """In lower case, without punctuation, and with class tokens for members and `$number` for digits."""
    texts = list(texts)
    distinct = list(dict.fromkeys(texts))
    corpus = Corpus.of(" ".join(_PROSE.words(_UNSPOKEN.sub(" ", text))) for text in distinct)
    tagged = corpus if classes is None else _as_prose(classes).tag(corpus)
    plain = dict(zip(distinct, (_NUMBERS.sub("$number", text) for text in tagged)))
    return [plain[text] for text in texts]


@lru_cache(4)
def _as_prose(classes: Classes) -> Classes:
    """Members spelled as the prompts are, under tokens that come through that spelling unchanged."""
    networks = {}
    for token, network in classes.networks.items():
        spellings = ["".join(_PROSE.words(word)) or word for word in network.vocabulary.words[len(MARKERS) :]]
        vocabulary = Vocabulary.of(spellings)
        words = vocabulary.ids([*MARKERS, *spellings]).take(network.words)
        arcs = network.sources, network.targets, words, network.costs, network.final_costs
        networks[token_for(_PROSE.spoken(bare(token)))] = Network.from_arcs(vocabulary, network.start, *arcs)
    return Classes.of(networks)


def as_table(source: Any, classes: Any = None, reading: Reading = PLAIN) -> StateTable:
    """From a path, or from a mapping of prompts to states. A table without classes takes these."""
    given = None if classes is None else as_classes(classes)
    if isinstance(source, StateTable):
        return source if source.classes or given is None else replace(source, classes=given)
    if isinstance(source, Mapping):
        return StateTable(dict(zip(generalized(source, given), source.values())), classes=given)
    return StateTable.read(source, given, reading)


def labeled(turns: Any, table: Any, classes: Classes | None, name: str = "<turns>") -> Utterances:
    """What was said in the turns, in the states of the table if there is one."""
    return Utterances.of(as_turns(turns) if table is None else as_table(table, classes).apply(turns), name)
