"""`adapt`: a general model and one for each dialogue state or move, from turns, a grammar or both."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.dialogue.components import Components, similar_states
from fstlm.dialogue.induction import Habits
from fstlm.dialogue.model import StateModel
from fstlm.dialogue.moves import chosen_moves, default_moves, named_as
from fstlm.dialogue.prompts import labeled
from fstlm.dialogue.utterances import Utterances
from fstlm.dialogue.weighting import Weighting, folds
from fstlm.grammar.tree import Grammar
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.networks import of_phrases
from fstlm.ngram.editing import restrict
from fstlm.ngram.mixing import interpolate, spread
from fstlm.ngram.model import Model
from fstlm.ngram.smoothers import smoother_named
from fstlm.ngram.trie import Trie, check_order
from fstlm.text import files
from fstlm.verbs import stored
from fstlm.verbs.class_training import fitted, tag_sources
from fstlm.verbs.classes import as_classes
from fstlm.verbs.loading import as_grammar, as_model, as_network, as_vocabulary, check_case, load
from fstlm.verbs.training import checked_worth
from fstlm.wfst.network import Network

Moves = Mapping[str, str | Iterable[str]]


def adapt(
    turns: Any = None,
    *,
    dev: Any = None,
    classes: Any = None,
    grammar: Any = None,
    moves: Moves | None = None,
    general: Any = None,
    states: Any = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    vocab: Any = None,
    worth: float | None = None,
) -> StateModel:
    """Each state's model mixes the general one with its own turns, similar states' and its part of `grammar`.

    The general model mixes all the turns, the whole grammar and a ready `general` model, as far as given.
    Weights are tuned on `dev`, or else on held-out training turns. `states` is a table of prompts.
    `moves` names parts of the grammar, as in {"yes_no": "yes,no"}. A grammar alone has one for each tag.
    """
    check_order(order)
    smoother_named(smoothing)
    checked_worth(worth)
    turns, grammar = _turns_and_grammar(turns, grammar, moves)
    ready = None if general is None else _ready(general)
    given = None if classes is None else as_classes(classes)
    said = None if turns is None else labeled(turns, states, given)
    held_out = None if dev is None else labeled(dev, states, given, "<dev>")
    if said is not None and not (said.by_state or moves):
        remedy = "give each a state, or group their prompts with fstlm states and give the table as --states"
        raise FstlmError("no turn has a state", Place(said.name), remedy)
    vocabulary = None if vocab is None else as_vocabulary(vocab)
    check_case(said, held_out, grammar, ready, given, vocabulary)
    if isinstance(ready, ClassModel):
        given = ready.classes.updated(given) if given else ready.classes
        ready = ready.ngrams
    if given is not None:
        given, vocabulary = fitted(given, [said.corpus] if said else [], vocabulary)

    fixed = Components(order, smoothing, vocabulary, given)
    if ready is not None:
        fixed = replace(fixed, shared={"general": restrict(ready, vocabulary) if vocabulary else ready})
    networks = _induced(said, given) if said else {}
    if grammar is not None:
        if given is not None and isinstance(grammar, Grammar):
            (grammar,), *_ = tag_sources([grammar], given, (), "auto", None, order, Workspace())
        whole, parts = as_network(grammar), _grammar_parts(grammar, moves, said, held_out)
        fixed = fixed.with_grammar(whole, parts, worth, held_out.corpus if held_out else None)
        networks.update([(None, whole), *parts.items()])
    return _tuned(fixed, said, held_out, networks)


def _turns_and_grammar(turns: Any, grammar: Any, moves: Moves | None) -> tuple[Any, Grammar | Network | None]:
    turns = load(turns) if isinstance(turns, files.PATH_TYPES) else turns
    if isinstance(turns, Grammar | Network) and grammar is None:
        turns, grammar = None, turns
    if grammar is None and (turns is None or moves):
        raise FstlmError(
            "moves are parts of a grammar" if moves else "there are no turns", remedy="give --grammar"
        )
    return turns, None if grammar is None else as_grammar(grammar)


def _ready(source: Any) -> Model | ClassModel:
    model: Any = as_model(source)
    return model.general if stored.kind_of(model) == "state model" else model


def _induced(said: Utterances, classes: Classes | None) -> dict[str | None, Network]:
    tagged = said if classes is None else replace(said, corpus=classes.tag(said.corpus))
    habits = {state: Habits.of(corpus) for state, corpus in tagged.by_state.items()}
    return {state: of_phrases(state, one.counts) for state, one in habits.items() if one.suit_a_grammar()}


def _grammar_parts(
    grammar: Grammar | Network, moves: Moves | None, said: Utterances | None, dev: Utterances | None
) -> dict[str, Network]:
    seen = sorted(
        {state for turns in (said, dev) if turns for state in turns.by_state}.difference(moves or ())
    )
    chosen = chosen_moves(grammar, moves) if moves else {} if said else default_moves(grammar)
    return named_as(grammar, [state for state in seen if state not in chosen]) | chosen


def _tuned(
    fixed: Components, said: Utterances | None, dev: Utterances | None, networks: dict[str | None, Network]
) -> StateModel:
    components = fixed.with_turns(said) if said else fixed
    weighting = Weighting(components, similar_states(said) if said else {})
    if dev is not None:
        weighting.observe(components, dev)
    elif said is not None:
        for training, held_out in folds(said):
            weighting.observe(fixed.with_turns(training), held_out)
    shares = weighting.general_weights()
    names = sorted({*components.of_turns, *components.of_grammar})
    blends = {state: weighting.blend(state, shares) for state in names}
    if len(shares) > 1:
        listed = ", ".join(f"{share:.2f} {name}" for name, share in zip(components.shared, shares))
        progress.note(f"the general model is {listed}")
    if dev is not None:
        before, after = weighting.perplexities(shares, blends)
        progress.note(f"perplexity on {dev.name}: general {before:.2f}, adapted {after:.2f}")
        if not blends.keys() & dev.by_state.keys():
            progress.note(f"{dev.name} has none of the model's states, so their weights are the defaults")
    parts = {
        name: part for state in names for name, part in weighting.parts(state, components).items() if part
    }
    shared = list(components.shared.values())
    general = _holding(interpolate(shared, shares) if shared[1:] else shared[0], parts.values())
    return StateModel(components.spoken(general), parts, blends, networks)


def _holding(general: Model, parts: Iterable[Model]) -> Model:
    """The same model on a trie that has every n-gram of the parts."""
    others = [part.trie for part in parts if general.trie.locate(part.trie).min() < 0]
    if not others:
        return general
    trie, moved = Trie.union([general.trie, *others])
    return spread(general, trie, moved[0])
