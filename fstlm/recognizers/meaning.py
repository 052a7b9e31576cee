"""What every recognizer's hypotheses get last: their tags and slots, and rejection if they are in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fstlm.grammar.parsing.parser import meanings_of
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers.languages import Searchable
from fstlm.text.scripts import join_unspaced
from fstlm.text.turns import Hypothesis, Turn

_GRAMMAR_MIN_CONFIDENCE = 0.5  # every recognizer scales its confidence so that this is the threshold


def usual_min_confidence(of_grammar: bool) -> float:
    """The default threshold under a grammar, or else under a model, which rejects nothing."""
    return _GRAMMAR_MIN_CONFIDENCE if of_grammar else 0.0


@dataclass(frozen=True)
class Interpreter:
    """`lm` gives the meanings if it is a grammar. Under a model, `grammar` gives them by tolerant parsing."""

    lm: Searchable
    grammar: Searchable | None
    min_confidence: float | None

    def finished(self, turns: Sequence[Turn], lists: Sequence[list[Hypothesis]]) -> list[Turn]:
        """Each turn with its hypotheses, or with none and those in `rejected`."""
        self._add_meanings([hypothesis for hyps in lists for hypothesis in hyps])
        least = self.min_confidence
        if least is None:
            least = usual_min_confidence(of_grammar=not isinstance(self.lm, LanguageModel))
        finished = []
        for turn, hyps in zip(turns, lists):
            extra = {name: value for name, value in turn.extra.items() if name != "rejected"}
            if hyps and hyps[0].confidence is not None and hyps[0].confidence < least:
                extra["rejected"], hyps = [hypothesis.to_json() for hypothesis in hyps], []
            finished.append(replace(turn, hyps=hyps, extra=extra))
        return finished

    def _add_meanings(self, hypotheses: list[Hypothesis]) -> None:
        texts = [hypothesis.text for hypothesis in hypotheses]
        meanings: list[tuple[list[str], dict[str, str]]] = []
        if not isinstance(self.lm, LanguageModel):
            meanings = [(one.tags, one.slots) if one else ([], {}) for one in meanings_of(self.lm, texts)]
        elif not (self.grammar is None or isinstance(self.grammar, LanguageModel)):
            from fstlm.grammar.parsing.tolerant.parser import tolerant_meanings

            meanings = [(one.tags, one.slots) for one in tolerant_meanings(self.grammar, texts)]
        for hypothesis, (tags, slots) in zip(hypotheses, meanings):
            hypothesis.extra |= {"tags": list(tags), "slots": dict(slots)}
        for hypothesis in hypotheses:
            hypothesis.text = join_unspaced(hypothesis.text)
