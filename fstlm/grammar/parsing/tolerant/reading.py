"""A path of the search, as the words that it heard and the outputs that those words support."""

from collections.abc import Sequence
from typing import NamedTuple

from fstlm.grammar.parsing.parser import SlotSpan
from fstlm.grammar.parsing.tolerant.slot_kinds import LooseSlots, is_implied

HEARD, SUPPLIED, SILENT = range(3)  # what a step of a path did with a word


class Reading(NamedTuple):
    heard: list[str]  # the words that it matched
    positions: list[int]  # of each of those in the sentence
    skipped: list[int]  # of the others
    outputs: list[tuple[int, int]]  # each with the number of words heard before it
    score: float  # its evidence against talk that is off the subject
    share: float  # of its intent among all intents

    def in_sentence(self, span: SlotSpan) -> SlotSpan:
        """A span of the heard words, as one of the whole sentence."""
        end = self.positions[span["end"] - 1] + 1 if span["end"] else 0
        start = self.positions[span["start"]] if span["start"] < span["end"] else end
        return {**span, "start": start, "end": end}


def reading_of(
    words: list[str],
    searched: list[int],
    path: list[list[int]],
    output_names: Sequence[str],
    loose: LooseSlots,
    score: float,
    share: float,
) -> Reading:
    """From the steps of `best_readings`, whose search saw the words at the `searched` positions.

    A loose slot that has supplied words is left out, unless its heard words imply its value.
    """
    positions, outputs, supplied = list[int](), list[tuple[int, int]](), 0
    open_slots: list[tuple[int, int]] = []  # each one's row in `outputs`, and the words supplied before it
    for step, after, output in path:
        if step == HEARD:
            positions.append(searched[after - 1])
        supplied += step == SUPPLIED
        if not output:
            continue
        kind, _, rest = output_names[output].partition(":")
        if kind == "open":
            open_slots.append((len(outputs), supplied))
        elif kind == "close" and open_slots:
            row, supplied_before = open_slots.pop()
            if supplied > supplied_before:
                name, _, value = rest.partition("=")
                heard = {words[position] for position in positions[outputs[row][1] :]}
                if not is_implied(value, heard, loose[name]):
                    del outputs[row]
                    continue
        outputs.append((output, len(positions)))
    skipped = sorted(set(range(len(words))).difference(positions))
    return Reading([words[position] for position in positions], positions, skipped, outputs, score, share)
