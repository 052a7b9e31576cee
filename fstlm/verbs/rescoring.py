"""`tune` and `rescore`: a second pass over a recognizer's N-best lists and lattices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, cast, overload

import numpy as np

from fstlm.api.coercion import as_grammar, as_model, as_network, as_source, as_turns, wrong_kind
from fstlm.api.types import Source
from fstlm.base import progress
from fstlm.base.errors import FstlmError
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring.explaining import add_tolerant_meanings
from fstlm.rescoring.formats.fillers import KnownWords
from fstlm.rescoring.formats.nbest_files import ListsFile
from fstlm.rescoring.lattices import OWN_WEIGHTS, best_turns
from fstlm.rescoring.lists import NBEST
from fstlm.rescoring.rescorer import Rescorer, check_case_of
from fstlm.text import files
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import Vocabulary, require_same_case
from fstlm.wfst.lattice import Lattice

if TYPE_CHECKING:
    from typing_extensions import TypeIs

ListsSource = Source | ListsFile | Sequence[Lattice]
Models = Source | Sequence[Source]


def tune(
    dev: ListsSource,
    lm: Models = (),
    *,
    confusions: ListsSource | None = None,
    grammar: Source | None = None,
    ref: Source | None = None,
    count: int = NBEST,
) -> Rescorer:
    """A rescorer with the weights that give the fewest word errors on transcribed lists.

    The models, and then the confusions, are used only if they lower the errors of dev turns that had no
    part in the weights.

    Args:
        dev: Turns with `hyps` and `ref`, or a file or folder of lists or lattices. At least three.
        lm: A model, or a list of them: files, or any `LanguageModel`, a class of your own too.
        confusions: More transcribed lists, from which to learn the recognizer's errors.
        grammar: Weigh whether it accepts a sentence. A rule named as a dialogue state serves that state.
        ref: Transcripts, for lists that have no `ref`. If all have one, these replace dev's.
        count: How many sentences to take from a lattice.

    Example:
        >>> hyps = [{"text": "thai foot", "score": -1}, {"text": "thai food", "score": -2}]
        >>> dev = [{"ref": "thai food", "hyps": hyps}] * 9
        >>> rescorer = fstlm.tune(dev, fstlm.train(["thai food", "greek food", "on foot"]))
        >>> rescorer({"hyps": hyps}).hyps[0].text
        'thai food'
    """
    from fstlm.rescoring.tuning import tune_rescorer

    models = _as_models(lm)
    parsed = None if grammar is None else as_grammar(grammar)
    vocabularies = [model.spoken_vocabulary for model in models]
    vocabularies += [] if parsed is None else [as_network(parsed).vocabulary]
    results = (_as_results(source, vocabularies) for source in (dev, confusions) if source is not None)
    lists = [best_turns(one, count) if _are_lattices(one) else list(one) for one in results]
    dev_turns, *training = lists if ref is None else _with_references(lists, ref)
    return tune_rescorer(dev_turns, models, training[0] if training else None, parsed)


@overload
def rescore(
    nbest: ListsSource,
    rescorer: Source | None = None,
    *,
    lm: Models = (),
    lm_weight: float | Sequence[float] = (),
    word_bonus: float = 0.0,
    replace_lm: bool = False,
    explain: bool = False,
    grammar: Source | None = None,
    tolerant: bool = False,
    count: int = NBEST,
    as_lattices: Literal[False] = False,
) -> list[Turn]: ...


@overload
def rescore(
    nbest: ListsSource,
    rescorer: Source | None = None,
    *,
    lm: Models = (),
    lm_weight: float | Sequence[float] = (),
    word_bonus: float = 0.0,
    replace_lm: bool = False,
    as_lattices: Literal[True],
) -> list[Lattice]: ...


def rescore(
    nbest: ListsSource,
    rescorer: Source | None = None,
    *,
    lm: Models = (),
    lm_weight: float | Sequence[float] = (),
    word_bonus: float = 0.0,
    replace_lm: bool = False,
    explain: bool = False,
    grammar: Source | None = None,
    tolerant: bool = False,
    count: int = NBEST,
    as_lattices: bool = False,
) -> list[Turn] | list[Lattice]:
    """Turns with their `hyps` best first, by a tuned rescorer or by any models with given weights.

    `score` becomes the new total, and `recognizer_score` keeps the old.

    Args:
        nbest: Turns or lattices, or a file or folder of N-best lists or lattices.
        rescorer: One from `tune`, or its file. It takes the place of the next four.
        lm: A model, or a list of them: files, or any `LanguageModel`, a class of your own too.
        lm_weight: What each model's natural log probability is multiplied by. The default is 1.
        word_bonus: Added for each word.
        replace_lm: Start from the acoustic score, which leaves out the recognizer's own model.
        explain: Add each score by feature, and each parse.
        grammar: Explain, and parse with this grammar. It changes no score.
        tolerant: Give each hypothesis the `tags` and `slots` of a tolerant parse with `grammar`.
        count: How many sentences to take from a lattice.
        as_lattices: Give lattices back as lattices, with all their paths.

    Example:
        >>> model = fstlm.train(["thai food", "greek food", "on foot"])
        >>> (turn,) = fstlm.rescore([{"hyps": ["thai foot", "thai food"]}], lm=model, lm_weight=0.5)
        >>> turn.hyps[0].text
        'thai food'
    """
    if tolerant and grammar is None:
        raise FstlmError("tolerant parsing needs a grammar", remedy="name one with --grammar")
    chosen = _as_rescorer(rescorer, _as_models(lm), np.atleast_1d(lm_weight).tolist(), word_bonus, replace_lm)
    given = _as_results(nbest, chosen.vocabularies)
    if not chosen.models and chosen.weights == OWN_WEIGHTS:
        progress.note("the scores are the recognizer's own; --lm or a tuned rescorer adds a model's")
    if _are_lattices(given):
        heard = {given[0].network.name: given[0].network.vocabulary}
        require_same_case(heard | {model.name: model.vocabulary for model in chosen.models})
        if as_lattices:
            if explain or grammar is not None:
                raise FstlmError("a lattice cannot hold explanations", remedy="write turns")
            return chosen.rescore_lattices(given)
        turns = chosen.lists_of(given, count)
    else:
        turns = list(given)
        check_case_of(turns, chosen.models)
        if as_lattices and turns:
            raise FstlmError("only lattices can be written as lattices", remedy="write turns")
    if turns and chosen.states and not any(turn.state for turn in turns):
        progress.note("no turn has a state, so the general model is used; fstlm states --apply labels turns")
    parser = None if grammar is None else as_grammar(grammar)
    rescored = chosen.rescore_turns(turns, explain or parser is not None, parser)
    if tolerant and parser is not None:
        add_tolerant_meanings([hyp for turn in rescored for hyp in turn.hyps or ()], parser)
    return rescored


def _as_rescorer(
    source: Source | None, models: list[LanguageModel], weights: list[float], bonus: float, replace_lm: bool
) -> Rescorer:
    if source is None:
        return Rescorer.untuned(models, weights, bonus, replace_lm)
    if models or weights or bonus or replace_lm:
        raise FstlmError("a rescorer has its own models and weights", remedy="give either --with or --lm")
    if not isinstance(rescorer := as_source(source), Rescorer):
        raise wrong_kind(rescorer, "a rescorer", "fstlm tune makes one, and a model goes after --lm")
    return rescorer


def _as_models(source: Models) -> list[LanguageModel]:
    several = source if isinstance(source, list | tuple) else [source]
    return [as_model(cast(Source, one)) for one in several]


def _as_results(
    source: ListsSource, vocabularies: Sequence[Vocabulary]
) -> Sequence[Turn] | Sequence[Lattice]:
    """No word of the vocabularies is taken for a filler."""
    source = ListsFile(source) if isinstance(source, files.PATH_TYPES) else source
    if isinstance(source, ListsFile):
        return source.read(KnownWords(tuple(vocabularies), source.reading))
    return source if _are_lattices(source) else as_turns(source)


def _are_lattices(given: object) -> "TypeIs[Sequence[Lattice]]":
    return isinstance(given, list | tuple) and bool(given) and isinstance(given[0], Lattice)


def _with_references(lists: list[list[Turn]], ref: Source) -> list[list[Turn]]:
    """Those lists that lack a reference take them all from `ref`. If none does, the first does."""
    from fstlm.dialogue.utterances import place_of
    from fstlm.rescoring.formats.scored_files import read_together
    from fstlm.rescoring.pairing import Results, transcribed
    from fstlm.verbs.evaluation import results_source

    lacking = [row for row, turns in enumerate(lists) if any(turn.ref is None for turn in turns)] or [0]
    results = [Results(place_of(lists[row]).file, lists[row]) for row in lacking]
    references = read_together([*results, results_source(ref)])[-1]
    completed = {row: transcribed(one, references) for row, one in zip(lacking, results)}
    return [completed.get(row, turns) for row, turns in enumerate(lists)]
