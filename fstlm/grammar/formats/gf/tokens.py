"""GF's tokens that act on the word after them: BIND, CAPIT and pre."""

from typing import NamedTuple

from fstlm.base import limits
from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats.gf.binary import BIND, CAPITAL, CAPITALS, LITERAL, PRE, Pre
from fstlm.grammar.joining import TooManyError
from fstlm.grammar.tree import Expression, Wildcard
from fstlm.text.reading import PLAIN, Reading

START = "\x07"  # an empty token, for a BIND at the start of a sentence to join
_SEE, _HOLD = 1, 2  # what the left needs of the next word: how it starts, or the word itself


class _Next(NamedTuple):
    held: str = ""  # the next word, which is not yet given out
    bound: bool = False  # whether it joins the token before it
    start: str | None = None  # a prefix that every `pre` takes as it takes the next token


class Tokens:
    """GF's spelling, for `join_words`: tokens stand apart unless BIND joins them."""

    clear = _Next()

    def __init__(self, pres: list[Pre], reading: Reading = PLAIN) -> None:
        self.pres, self.reading = pres, reading
        prefixes = sorted({prefix for pre in pres for _, starts in pre.cases for prefix in starts}, key=len)
        # Prefixes that every `pre` takes alike are one state, named by the shortest of them.
        by_choices: dict[tuple[str, ...], str | None] = {self._choices(None): None}
        states = [(prefix, by_choices.setdefault(self._choices(prefix), prefix)) for prefix in prefixes]
        self._starts = states[::-1]  # the longest prefix first

    def _choices(self, start: str | None) -> tuple[str, ...]:
        return tuple(_chosen(pre, start) for pre in self.pres)

    def need(self, text: str, before: int) -> int:
        last = text.rpartition(" ")[2]
        if last.startswith(PRE):
            pre, earlier = self.pres[int(last[1:])], self.need(text[: -len(last)].rstrip(), before)
            return max(_SEE, *(self.need(words, earlier) for words in (pre.default, *dict(pre.cases))))
        return before if not last else _HOLD if last in (BIND, CAPITAL, CAPITALS) else 0

    def spell(self, text: str, state: _Next, need: int) -> tuple[Expression, _Next]:
        if not need and state == self.clear and text.isprintable():  # no token acts on another
            return " ".join(self.reading.spoken(text).split()), state
        held, bound, start = state
        pending, words = text.split(), []  # the tokens are taken, and the words found, from right to left
        while pending:
            token = pending.pop()
            if token.startswith(PRE):
                pending += _chosen(self.pres[int(token[1:])], start).split()
            elif token == BIND:
                bound = bool(held)
            elif token in (CAPITAL, CAPITALS):
                held = held.upper() if token == CAPITALS else held[:1].upper() + held[1:]
            else:
                words.append("" if bound else held)
                held, bound = token.strip(START) + (held if bound else ""), False
                start = next((alike for prefix, alike in self._starts if token.startswith(prefix)), None)
        if len(held) > limits.GF_WORD_LETTERS and (need or bound):
            raise TooManyError
        if need < _HOLD and not bound:
            words.append(held)
            held = ""
        spoken = (
            Wildcard() if LITERAL in word else self.reading.spoken(word).strip() for word in words[::-1]
        )
        return sequence_of(list(spoken)), _Next(held, bound, start if need else None)


def _chosen(pre: Pre, start: str | None) -> str:
    matching = (words for words, prefixes in pre.cases if start is not None and start.startswith(prefixes))
    return next(matching, pre.default)
