"""How much each component counts in the general model and in each state, learned from held-out turns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fstlm.base.arrays import Array
from fstlm.dialogue.components import Components
from fstlm.dialogue.model import Blend
from fstlm.dialogue.utterances import Utterances, rows_by_state
from fstlm.ngram.mixing import best_weights, token_probabilities
from fstlm.ngram.model import Model
from fstlm.text.vocabulary import BEGIN

_FOLDS = 5
_ENOUGH_TURNS = 10_000  # to tune on; no further fold is held out
# These were chosen on DSTC2's dev set. The defaults count as this many held-out words.
_STRENGTH = 10
# For a sentence's first word and for later ones: the most that a state's own evidence gets by default,
# and the number of turns at which they get half of that.
_OPENING, _LATER = (0.85, 20), (0.5, 100)
_BORROWED = 0.04  # by default, from each similar state or from a grammar that is outweighed by turns


@dataclass
class Weighting:
    """Collects what each component makes of held-out words, and then finds the weights that suit them."""

    components: Components  # of all the training turns
    similar: Mapping[str, list[str]]
    # For each state, matrices with a row a word: whether it opens, the shared components, the state's parts.
    _evidence: dict[str | None, list[Array]] = field(default_factory=lambda: defaultdict(list))

    def parts(self, state: str | None, components: Components) -> dict[str, Model | None]:
        """By name. A part is None if `components` come from a fold that has no turn of its state."""
        if state is None:
            return {}
        known = self.components
        states = [name for name in (state, *self.similar.get(state, ())) if name in known.of_turns]
        parts = {f"turns of {name}": components.of_turns.get(name) for name in states}
        return parts | ({f"grammar of {state}": known.of_grammar[state]} if state in known.of_grammar else {})

    def observe(self, components: Components, held_out: Utterances) -> None:
        shared = [components.spoken(model) for model in components.shared.values()]
        for state, rows in rows_by_state(held_out.states).items():
            corpus = held_out.corpus.take(rows)
            columns = [
                (corpus.previous() == BEGIN) & (components.order > 1),
                token_probabilities(shared, corpus),
            ]
            for part in self.parts(state, components).values():
                absent = np.zeros(len(corpus.tokens))
                columns.append(
                    absent if part is None else token_probabilities([components.spoken(part)], corpus)
                )
            self._evidence[state].append(np.column_stack(columns))

    def general_weights(self) -> Array:
        count = len(self.components.shared)
        rows = [matrix[:, 1 : 1 + count] for matrices in self._evidence.values() for matrix in matrices]
        return best_weights(np.concatenate([np.zeros((0, count)), *rows]), None, _STRENGTH)

    def blend(self, state: str, general_weights: Array) -> Blend:
        opens, columns = self._columns(state, general_weights)
        opening, later = (
            best_weights(columns[rows], self._default(state, *default), _STRENGTH).tolist()
            for rows, default in ((opens, _OPENING), (~opens, _LATER))
        )
        return Blend(list(self.parts(state, self.components)), opening, later)

    def perplexities(self, general_weights: Array, blends: Mapping[str, Blend]) -> tuple[float, float]:
        """Of the held-out words that the general model knows, under it and under their states' mixtures."""
        pairs = []
        for state in self._evidence:
            opens, columns = self._columns(state, general_weights)
            blend = blends.get(state or "", Blend([], [1.0], [1.0]))
            mixed = np.where(opens, columns @ blend.opening, columns @ blend.later)
            pairs.append(np.column_stack([columns[:, 0], mixed])[columns[:, 0] > 0])
        general, adapted = np.exp(-np.log(np.concatenate(pairs)).mean(axis=0)).tolist()
        return general, adapted

    def _columns(self, state: str | None, general_weights: Array) -> tuple[Array, Array]:
        """Which words open a sentence, and their probabilities under the general model and each part."""
        first_part = 1 + len(general_weights)
        none = np.zeros((0, first_part + len(self.parts(state, self.components))))
        matrix = np.concatenate([none, *self._evidence.get(state, ())])
        return matrix[:, 0] > 0, np.column_stack(
            [matrix[:, 1:first_part] @ general_weights, matrix[:, first_part:]]
        )

    def _default(self, state: str, most: float, half_at: int) -> list[float]:
        """A state's turns earn their share as they grow. Until then its grammar has it, if it has one."""
        turns, has_grammar = self.components.sizes.get(state, 0), state in self.components.of_grammar
        earned = turns / (turns + half_at)
        own = [most * earned, *[_BORROWED * earned] * len(self.similar[state])] if turns else []
        general = 1 - most * (1 if has_grammar else earned)
        return [general, *own, *[max(most * (1 - earned), _BORROWED)] * has_grammar]


def folds(said: Utterances) -> Iterator[tuple[Utterances, Utterances]]:
    """Training and held-out turns. A speaker stays on one side, if there are enough speakers."""
    speakers = list(rows_by_state(said.speakers).values())
    numbers = np.random.default_rng(0).permutation(len(said)) % _FOLDS
    if max(map(len, speakers)) <= len(said) / _FOLDS:
        for number, rows in enumerate(speakers):
            numbers[rows] = number % _FOLDS
    for fold in range(min(_FOLDS, len(said)) if len(said) > 1 else 0):
        if np.count_nonzero(numbers < fold) < _ENOUGH_TURNS:
            yield said.take(numbers != fold), said.take(numbers == fold)
