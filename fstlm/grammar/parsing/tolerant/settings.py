"""The constants of tolerant parsing."""

from typing import NamedTuple


class ToleranceSettings(NamedTuple):
    """Gains and costs are in nats, and are measured against talk that is off the subject.

    They were chosen together on the `dev` rows of scripts/reproduce/meaning.py: ATIS, Switchboard, and
    damaged sentences of other grammars. It is a named tuple so that compiled code can read it.
    """

    word_gain: float = 1.0  # for a heard word that the grammar explains
    letter_gain: float = 0.8  # and for each of its letters, since long words are rare in other talk
    most_letters: int = 10
    rarity_gain: float = 1.0  # divided by the number of rules that have it
    slot_gain: float = 1.0  # more for a word of a slot's value
    free_word: float = 0.2  # the cost of a word that a wildcard reads, which gains nothing
    free_text: float = 1.0  # more for the first of a value
    grammar_scale: float = 0.5  # of the grammar's own costs, whose weights are usually guesses
    skip: float = 0.35  # a heard word that is passed over
    gap: float = 1.0  # more for each run of such words
    supply: float = 2.0  # a word of the grammar that was not heard
    unfilled: float = 1.0  # a slot that the grammar requires, and that stays empty
    unannounced: float = 1.0  # a value that follows either of those, and not a word that was heard
    inflection: float = 1.0  # a word that is heard with another ending
    leftover_edits: float = 0.25  # scales `supply` and `unfilled`, when only skipped words are searched
    threshold: float = 1.0  # the evidence that a reading needs
    even_odds: float = 0.0  # the evidence at which a reading is as likely as not to be on the subject
    temperature: float = 1.5  # divides evidence, to make it the log odds of `confidence`
    beam: float = 12.0
    most_tokens: int = 3_000  # that the search may add after one word
    most_supplied: int = 24  # arcs of one state whose word may be supplied, the likeliest


TOLERANCE = ToleranceSettings()
