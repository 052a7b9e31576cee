"""Errors of meaning: what a grammar's tags make of the references and of the hypotheses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.parsing.parser import parses
from fstlm.grammar.tree import Grammar
from fstlm.text.corpus import Corpus
from fstlm.wfst.network import Network


@dataclass(frozen=True, eq=False)
class Meanings:
    """One value for each turn. A concept is a tag, or a slot with its value; order does not matter."""

    in_grammar: Array  # whether the grammar accepts the reference
    concepts: Array  # in the reference
    concept_errors: Array
    has_moves: Array  # whether the reference's moves are known
    move_errors: Array  # whether the hypothesis has other moves

    @classmethod
    def of(
        cls, grammar: Grammar | Network, refs: Corpus, hyps: Corpus, moves: Sequence[list[str] | None]
    ) -> "Meanings":
        """A reference that the grammar rejects has no concepts, but its `moves` serve if they are tags."""
        texts = list(dict.fromkeys([*refs, *hyps]))
        parsed = dict(zip(texts, parses(grammar, Corpus.of(texts))))
        concepts = {text: Counter([*one["tags"], *one["slots"].items()]) for text, one in parsed.items()}
        tags = {tag for one in parsed.values() for tag in one["tags"]}
        moves_are_tags = any(move in tags for listed in moves for move in listed or ())
        rows = []
        for ref, hyp, listed in zip(refs, hyps, moves):
            accepted, meant, heard = parsed[ref]["accepted"], concepts[ref], concepts[hyp]
            wrong = max((meant - heard).total(), (heard - meant).total()) if accepted else 0
            given = listed if moves_are_tags else None
            known = bool(tags) and (accepted or given is not None)
            differs = set(parsed[ref]["tags"] if given is None else given) != set(parsed[hyp]["tags"])
            rows.append((accepted, meant.total(), wrong, known, known and differs))
        accepted_refs, *counts = np.array(rows, int).T
        return cls(accepted_refs > 0, *counts)
