"""Rewrite rules over characters, such as pynini's `cdrewrite` makes, applied to sentences and to networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base.arrays import offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.text.reading import PLAIN
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import Network
from fstlm.wfst.openfst import binary, characters
from fstlm.wfst.openfst.binary import Machine
from fstlm.wfst.openfst.characters import SPACE, TokenType
from fstlm.wfst.openfst.spelling import only_final, spell

if TYPE_CHECKING:
    import pynini

_NO_OUTPUT = "give the rule an alphabet with every character of the input, the space included"


@dataclass(frozen=True, eq=False)
class Cascade:
    """Rules that apply one after another. Each sees a whole sentence, with one space between its words."""

    rules: Sequence[Machine]
    token_type: TokenType
    name: str

    @classmethod
    def of(cls, rules: Sequence[Machine], token_type: TokenType | None, name: str) -> "Cascade":
        """Without a `token_type`, the rules' labels show it."""
        characters.require_token_type(token_type)
        if not rules or any(rule.start < 0 for rule in rules):
            raise FstlmError("the rewrite rule is empty", Place(name))
        if any(rule.input_symbols or rule.output_symbols for rule in rules):
            cause = "it has a symbol table, but a rewrite rule must be over bytes or UTF-8"
            raise FstlmError(cause, Place(name), "the grammar or text comes first, and the rule second")
        labels = np.concatenate([side for rule in rules for side in (rule.inputs, rule.outputs)])
        return cls(rules, token_type or characters.token_type_of(labels), name)

    def best_rewrite(self, sentence: str, place: Place) -> str:
        """The output of least cost, in the tropical semiring, as pynini's `top_rewrite`."""
        import pynini

        lattice = pynini.accep(pynini.escape(sentence), token_type=self.token_type)
        for rule in self._tropical_rules:
            lattice = pynini.compose(lattice, rule)
        if not lattice.num_states():
            raise FstlmError(f"{self.name} has no output for this sentence", place, _NO_OUTPUT)
        if self._has_rewards and _is_cyclic(lattice):
            raise FstlmError(f"{self.name} has negative weights, and no end of outputs for this", place)
        labels = np.array(pynini.shortestpath(lattice).paths().olabels(), np.int64)
        return " ".join(characters.text_of(labels, self.token_type, self.name).split())

    def rewritten(self, network: Network) -> Network:
        """Every output for every sentence of an acceptor, with the product of both weights (log semiring).

        A rule with one output and no weights thus keeps probabilities. Every sentence must have an output.
        """
        import pynini

        if (network.words == UNKNOWN).any() and self.best_rewrite("<unk>", Place(network.name)) != "<unk>":
            cause = f"it has wildcards, and {self.name} would rewrite their <unk> as if it were a word"
            raise FstlmError(cause, Place(network.name), "fill them with --list first")
        over_words = replace(network.machine, outputs=network.words)
        speller = self._speller(network.vocabulary.words)
        lattice = pynini.compose(binary.to_pynini(over_words, "log64"), binary.to_pynini(speller, "log64"))
        lattice.project("output")
        for rule in self.rules:
            composed = pynini.compose(lattice, binary.to_pynini(rule, "log64"))
            self._require_outputs(lattice, composed, network.name)
            lattice = composed.project("output")
        machine, words = characters.words_of(binary.from_pynini(lattice), self.token_type, self.name)
        return Network.of_spelled(spell(machine, words, PLAIN, network.name))

    @cached_property
    def _tropical_rules(self) -> list["pynini.Fst"]:
        return [binary.to_pynini(rule, "standard") for rule in self.rules]

    @cached_property
    def _has_rewards(self) -> bool:
        """A cycle of negative cost has no shortest path, and OpenFst would look for one forever."""
        return any((rule.costs < 0).any() for rule in self.rules)

    def _speller(self, words: list[str]) -> Machine:
        """A transducer from word ids to characters, with a space between words.

        State 0 is the start, a word begins in state 1 and ends in state 2, and its chain has the rest.
        """
        spelled = [characters.labels_of(word, self.token_type) for word in words[UNKNOWN:]]
        letters, bounds = np.concatenate(spelled), offsets_of(np.array(list(map(len, spelled))))
        sources, targets = 3 + np.arange(len(letters)), 4 + np.arange(len(letters))
        inputs = np.zeros(len(letters), np.int64)
        sources[bounds[:-1]], targets[bounds[1:] - 1] = 1, 2
        inputs[bounds[:-1]] = np.arange(UNKNOWN, len(words))
        speller = Machine(
            0,
            np.append([0, 2], sources),
            np.append([1, 1], targets),
            np.append([0, 0], inputs),
            np.append([0, SPACE], letters),
            np.zeros(2 + len(letters)),
            only_final(3 + len(letters), np.array([0, 2])),
        )
        return speller.with_arcs(np.argsort(speller.sources, kind="stable"))

    def _require_outputs(self, sentences: "pynini.Fst", composed: "pynini.Fst", name: str) -> None:
        """Composition drops in silence what a rule cannot read, so look for a sentence that it lost."""
        import pynini

        def unweighted(fst: "pynini.Fst") -> "pynini.Fst":
            return pynini.arcmap(pynini.arcmap(fst, map_type="rmweight"), map_type="to_std").project("input")

        kept = pynini.determinize(unweighted(composed).rmepsilon()).arcsort()
        lost = unweighted(sentences)
        if kept.num_states():
            lost = pynini.difference(lost, kept)
        if lost.num_states():
            labels = np.array(pynini.shortestpath(lost).paths().ilabels(), np.int64)
            example = characters.text_of(labels, self.token_type, self.name)
            raise FstlmError(f"{self.name} has no output for '{example}'", Place(name), _NO_OUTPUT)


def _is_cyclic(fst: "pynini.Fst") -> bool:
    import pywrapfst

    return bool(fst.properties(pywrapfst.CYCLIC, True) == pywrapfst.CYCLIC)
