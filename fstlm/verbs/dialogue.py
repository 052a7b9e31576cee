"""`adapt`, `induce` and `states`: models, grammars and a table for dialogue states."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from fstlm.api.classes import ClassSource, as_classes
from fstlm.api.coercion import as_grammar, as_model, as_turns, as_vocabulary
from fstlm.api.loading import load
from fstlm.api.types import Source
from fstlm.dialogue.habits import MIN_COUNT, MIN_COVERAGE
from fstlm.dialogue.prompts import StateTable
from fstlm.dialogue.utterances import Utterances
from fstlm.grammar.tree import Grammar
from fstlm.ngram.classes.definitions import Classes
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    from fstlm.dialogue.state_model import StateModel

TableSource: TypeAlias = FilePath | StateTable | Mapping[str, str]
"""A table of states: its file, the table itself, or each prompt's state."""


def adapt(
    turns: Source | None = None,
    *,
    dev: Source | None = None,
    classes: ClassSource | None = None,
    grammar: Source | None = None,
    moves: Mapping[str, str | Iterable[str]] | None = None,
    general: Source | None = None,
    states: TableSource | None = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    vocab: Source | Vocabulary | None = None,
    worth: float | None = None,
) -> "StateModel":
    """A general model, and one for each dialogue state or move.

    The general model mixes all the turns, the whole grammar and a ready model, as far as they are given. A
    state's model mixes that with the state's turns, those of similar states, and its part of the grammar.

    Args:
        turns: Turns with a `ref` and a `state`. Or a grammar alone, which gives a state for each tag.
        dev: Turns to tune the weights on. Without them, training turns are held out in turn.
        classes: See `as_classes`.
        grammar: A state's part of it is the rule or the tag of the state's name.
        moves: Further states, as parts of the grammar: `{"yes_no": "yes,no"}`.
        general: A ready model. One of your own class is replaced by an n-gram of its samples.
        states: A table that gives turns the states of their prompts.
        order: The length of the n-grams.
        smoothing: As in `train`.
        vocab: Fixes the words. Any other counts as `<unk>`.
        worth: How many sentences the grammar counts as. By default `dev` tunes it.

    Example:
        >>> turns = [{"state": "confirm", "ref": "yes"}, {"state": "city", "ref": "oslo"}] * 10
        >>> model = fstlm.adapt(turns)
        >>> model.for_state("confirm").log10_prob("yes") > model.log10_prob("yes")
        True
    """
    from fstlm.dialogue import adaptation

    first = load(turns) if isinstance(turns, files.PATH_TYPES) else turns
    if isinstance(first, Grammar | Network) and grammar is None:
        first, grammar = None, first
    given = None if classes is None else as_classes(classes)
    table = None if states is None else as_table(states, given)
    return adaptation.adapt(
        None if first is None else Utterances.of(_labeled(first, table)),
        None if grammar is None else as_grammar(grammar),
        dev=None if dev is None else Utterances.of(_labeled(dev, table), "<dev>"),
        classes=given,
        moves=moves,
        general=None if general is None else as_model(general),
        order=order,
        smoothing=smoothing,
        vocabulary=None if vocab is None else as_vocabulary(vocab),
        worth=worth,
    )


def induce(
    turns: Source,
    *,
    classes: ClassSource | None = None,
    min_count: int = MIN_COUNT,
    min_coverage: float = MIN_COVERAGE,
    unweighted: bool = False,
    dev: Source | None = None,
    states: TableSource | None = None,
    state: str | None = None,
) -> Grammar:
    """A grammar with a public rule for each state, from what callers often say in it.

    Args:
        turns: Turns with a `ref`, and usually a `state`.
        classes: Members are replaced by their classes first. See `as_classes`.
        min_count: Keep what is said this often in a state.
        min_coverage: A state is too open, and gets no rule, if that covers less than this share of its turns.
        unweighted: Make all alternatives equally likely.
        dev: Turns to measure coverage on.
        states: A table that gives turns the states of their prompts.
        state: Keep this state alone.

    Example:
        >>> grammar = fstlm.induce([{"state": "confirm", "ref": "yes"}] * 4)
        >>> list(grammar.rules)
        ['turn', 'confirm']
    """
    from fstlm.dialogue.induction import induction

    given = None if classes is None else as_classes(classes)
    table = None if states is None else as_table(states, given)
    return induction(
        _labeled(turns, table),
        classes=given,
        min_count=min_count,
        min_coverage=min_coverage,
        unweighted=unweighted,
        dev=None if dev is None else _labeled(dev, table),
        state=state,
    ).grammar


def states(turns: Source, *, classes: ClassSource | None = None, n: int | None = None) -> StateTable:
    """A table of dialogue states, from prompts that are worded alike and answered alike.

    Args:
        turns: Turns with a `prompt`. Those without a `ref` are grouped by wording alone.
        classes: Prompts that differ only in members of these are one prompt. See `as_classes`.
        n: How many states, if there are that many kinds of prompt. By default the data decides.

    Example:
        >>> turns = [{"prompt": "Which city?", "ref": "oslo"}, {"prompt": "Is that right?", "ref": "yes"}]
        >>> fstlm.states(turns, n=2).state_of("Which city, please?")
        'which_city'
    """
    return StateTable.of_turns(as_turns(turns), None if classes is None else as_classes(classes), n)


def as_table(source: TableSource, classes: Classes | None = None, reading: Reading = PLAIN) -> StateTable:
    """A table without classes takes these."""
    if isinstance(source, StateTable):
        return source if source.classes or classes is None else replace(source, classes=classes)
    if isinstance(source, Mapping):
        return StateTable.of(source, classes)
    return StateTable.read(source, classes, reading)


def _labeled(source: Source, table: StateTable | None) -> list[Turn]:
    turns = as_turns(source)
    return turns if table is None else table.apply(turns)
