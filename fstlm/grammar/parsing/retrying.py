"""Parsing some sentences a second time, in another way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges
from fstlm.text.corpus import Corpus
from fstlm.wfst.matching.chart import ChartParser
from fstlm.wfst.matching.derivations import Derivations

if TYPE_CHECKING:
    from fstlm.grammar.parsing.templates import TemplateParser


def overlaid(first: Derivations, rows: Array | Sequence[int], second: Derivations) -> Derivations:
    """With those of the sentences at `rows` replaced by `second`, which has one for each of them."""
    starts, counts = np.array(first.offsets[:-1]), np.diff(first.offsets)
    starts[rows], counts[rows] = second.offsets[:-1] + len(first.outputs), np.diff(second.offsets)
    taken = ranges(starts, counts)
    return replace(
        first,
        offsets=offsets_of(counts),
        outputs=np.concatenate([first.outputs, second.outputs + len(first.names)]).take(taken),
        positions=np.concatenate([first.positions, second.positions]).take(taken),
        names=[*first.names, *second.names],
    )


class OpenListParser(NamedTuple):
    """For templates with lists that nothing fills, for which hassil has no ranking to follow.

    Any word then begins most templates, which makes matching them slow. So the network takes the sentences
    that it accepts and whose words are all its own, such as its samples.
    """

    network: ChartParser
    templates: "TemplateParser"

    def costs(self, corpus: Corpus) -> Array:
        return self.parse(corpus)[0]

    def parse(self, corpus: Corpus) -> tuple[Array, Derivations]:
        costs, derivations = self.network.parse(corpus)
        is_foreign = self.network.network.vocabulary.ids(corpus.vocabulary, missing=-1) < 0
        rows = np.flatnonzero(
            (costs == np.inf) | (corpus.sum_by_sentence(is_foreign.take(corpus.tokens)) > 0)
        )
        if not len(rows):
            return costs, derivations
        typed_costs, typed = self.templates.parse(corpus.take(rows))
        costs[rows] = typed_costs
        return costs, overlaid(derivations, rows, typed)
