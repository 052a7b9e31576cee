"""A table that says which dialogue state each of the system's prompts opens."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.dialogue.clustering import SETTINGS, Wordings, cluster
from fstlm.dialogue.utterances import Turns, listed_turns, place_of
from fstlm.grammar.building import Names
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import relabeled
from fstlm.ngram.classes.tagging import Tagger
from fstlm.ngram.classes.tokens import bare, token_for
from fstlm.text import files
from fstlm.text.corpus import Corpus
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.tables import read_table
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import MARKERS, Vocabulary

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
        if not any(texts):
            raise FstlmError("the table has no prompts", Place(table.name))
        return cls(_by_prompt(texts, names, classes, table.place), classes=classes)

    @classmethod
    def of(cls, states: Mapping[str, str], classes: Classes | None = None) -> "StateTable":
        """From each prompt's state. Prompts may be written out in full."""
        return cls(_by_prompt(list(states), list(states.values()), classes, lambda _: None), classes=classes)

    @classmethod
    def of_turns(cls, turns: Sequence[Turn], classes: Classes | None, count: int | None) -> "StateTable":
        """`count` states, or as many as `cluster` favors, each named after its commonest prompt."""
        if count is not None and count < 1:
            raise FstlmError(f"there cannot be {count} states", remedy="ask for one or more")
        asked, place = [turn for turn in turns if turn.prompt], place_of(turns)
        if not asked:
            raise FstlmError("no turn has a prompt", place, "give each turn the prompt that it answers")
        if len(asked) < len(turns):
            progress.note(f"{place}: {len(turns) - len(asked):,} of {len(turns):,} turns have no prompt")
        prompts = generalized([turn.prompt or "" for turn in asked], classes)
        counts = dict(Counter(prompts).most_common())
        numbers = {prompt: number for number, prompt in enumerate(counts)}
        answers = Corpus.of(generalized([turn.ref or "" for turn in asked], classes))
        wordings = Wordings.of(list(counts))
        groups = cluster(wordings, np.array([numbers[prompt] for prompt in prompts]), answers, count)
        names = Names()
        table: dict[str, str] = {}
        for group in np.argsort(-np.bincount(groups, list(counts.values())), kind="stable").tolist():
            members = np.flatnonzero(groups == group).tolist()
            words = dict.fromkeys(re.findall(r"\w+", wordings.key_words(members[0])))
            name = names.new("_".join(words) or "state")
            table |= dict.fromkeys((wordings.texts[member] for member in members), name)
        progress.note(f"{len(counts):,} prompts in {groups.max() + 1} states")
        return cls(table, counts, classes)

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

    def apply(self, turns: Turns) -> list[Turn]:
        """The turns with the states of their prompts. One without a prompt stays as it is."""
        turns = listed_turns(turns)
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


def _by_prompt(
    texts: Sequence[str],
    states: Sequence[str],
    classes: Classes | None,
    place_of_row: Callable[[int], Place | None],
) -> dict[str, str]:
    """Each generalized prompt's state. Two texts that come to the same prompt must agree."""
    table: dict[str, str] = {}
    for row, (state, text, prompt) in enumerate(zip(states, texts, generalized(texts, classes))):
        if text and table.setdefault(prompt, state) != state:
            cause = f"the prompt {prompt!r} is in both {table[prompt] or 'no state'} and {state or 'none'}"
            raise FstlmError(cause, place_of_row(row), "keep one of the two rows")
    return table


def generalized(texts: Iterable[str], classes: Classes | None) -> list[str]:
    """In lower case, without punctuation, and with class tokens for members and `$number` for digits."""
    texts = list(texts)
    distinct = list(dict.fromkeys(texts))
    corpus = Corpus.of(" ".join(_PROSE.words(_UNSPOKEN.sub(" ", text))) for text in distinct)
    tagged = corpus if classes is None else _prose_tagger(classes).tag(corpus)
    plain = dict(zip(distinct, (_NUMBERS.sub("$number", text) for text in tagged)))
    return [plain[text] for text in texts]


@lru_cache(4)
def _prose_tagger(classes: Classes) -> Tagger:
    """For members spelled as the prompts are, under tokens that come through that spelling unchanged.

    It learns from no text, so a prompt is generalized the same way when a table is made and when it is used.
    """
    networks = {}
    for token, network in classes.networks.items():
        spellings = ["".join(_PROSE.words(word)) or word for word in network.vocabulary.words[len(MARKERS) :]]
        vocabulary = Vocabulary.of(spellings)
        ids = vocabulary.ids([*MARKERS, *spellings])
        networks[token_for(_PROSE.spoken(bare(token)))] = relabeled(network, vocabulary, ids)
    prose = Classes(networks)
    return Tagger.unaided(prose.automaton, prose.tokens, SETTINGS.member_odds)
