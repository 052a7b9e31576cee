"""`load`, and how a verb gets what it needs from whatever it was given."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.tree import Choice, Grammar, Rule, walk
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import LanguageModel
from fstlm.text import files
from fstlm.text.corpus import Corpus, Text
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.vocabulary import Vocabulary, require_same_case
from fstlm.verbs import stored
from fstlm.verbs.formats import Format, format_named, format_to_read
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    from fstlm.text.turns import Turn

_file_names: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()


def load(
    path: FilePath,
    format: str | None = None,
    *,
    encoding: str | None = None,
    lower: bool = False,
    strip_punctuation: bool = False,
    rule: str | Sequence[str] | None = None,
    depth: int | None = None,
    lists: Mapping[str, FilePath | Iterable[str]] | None = None,
    language: str | None = None,
    words: FilePath | None = None,
) -> Any:
    """The Grammar, Network, Model, Counts, Text, list of Turn or other thing that a file holds.

    The format follows the extension, or the content where the extension says nothing. `rule`, `depth`,
    `lists` (slot lists by rule name) and `language` apply to grammars, and `words` is an FST's symbol table.
    """
    reading = Reading(encoding, lower, strip_punctuation)
    _require_file(path)
    chosen = format_named(format) if format else format_to_read(path, reading)
    if chosen.holds == "text":
        return Text(path, reading)
    if chosen.holds == "grammar":
        rules = (rule,) if isinstance(rule, str) else tuple(rule or ())
        return _load_grammar(chosen, path, reading, rules, depth, lists or {}, language)
    if chosen.holds == "network":
        return chosen.module.read(path, reading, words)
    loaded = chosen.module.read(path, reading)
    if not isinstance(loaded, list):
        _file_names[loaded] = files.name_of(path)
    return loaded


def _require_file(path: FilePath) -> None:
    """A missing file may be mistyped, or be a sentence that was given in its place."""
    folder, name = os.path.split(path)
    if files.is_pipe(path) or os.path.lexists(path) or not os.access(folder or os.curdir, os.R_OK | os.X_OK):
        return
    beside = os.listdir(folder or os.curdir) if os.path.isdir(folder or os.curdir) else []
    # An extension is much of a short name, so the rest alone must be alike.
    stem = name.partition(".")[0]
    remedy = did_you_mean(name, (one for one in beside[:2000] if did_you_mean(stem, [one.partition(".")[0]])))
    if not (remedy or folder or "." in name):
        remedy = "a file's name goes here; to give sentences, pipe them in, or in Python put them in a list"
    if remedy:
        raise FstlmError("cannot be read: no such file or directory", Place(files.name_of(path)), remedy)


def _load_grammar(
    chosen: Format,
    path: FilePath,
    reading: Reading,
    rules: tuple[str, ...],
    depth: int | None,
    lists: Mapping[str, FilePath | Iterable[str]],
    language: str | None,
) -> Grammar:
    grammar: Grammar
    if chosen.name == "pgf":
        grammar, rules = chosen.module.read(path, reading, language, rules, depth), ()
    else:
        grammar = chosen.module.read(path, reading)
    grammar = format_named("list").module.bind(grammar, lists, reading)
    if reading.lower or reading.strip_punctuation:
        grammar = grammar.rewrite(lambda part: reading.spoken(part) if isinstance(part, str) else part)
    grammar = grammar.rooted_at(*rules) if rules else grammar
    return grammar if depth is None else replace(grammar, depth=depth)


def as_source(source: Any) -> Any:
    """A path is loaded, a pynini FST becomes a Network, and sentences or turns' `ref` become a Text."""
    if isinstance(source, files.PATH_TYPES):
        source = load(source)
    if isinstance(source, Grammar | Network | Counts | Text) or stored.kind_of(source):
        return source
    if type(source).__name__ == "Fst":
        return Network.from_fst(source)
    if isinstance(source, list | tuple) and source:
        if all(map(_is_source, source)):
            cause = "a list holds sentences or turns, but this one holds files or loaded objects"
            raise FstlmError(cause, remedy="give each as an argument of its own, as in train(*sources)")
        if not isinstance(source[0], str):
            return Text([turn.ref for turn in as_turns(source) if turn.ref])
    return Text(source) if isinstance(source, Iterable) else source


def _is_source(item: Any) -> bool:
    if isinstance(item, str):
        return "." in item and os.path.isfile(item)
    return isinstance(item, os.PathLike | Grammar | Network | Counts | Text) or bool(stored.kind_of(item))


def as_text(source: Any) -> Text:
    if not isinstance(text := as_source(source), Text):
        raise wrong_kind(text, "sentences", "give a text with one sentence a line, or use --from text")
    return text


def as_grammar(source: Any) -> Grammar | Network:
    """A plain text is taken as a list of phrases."""
    grammar = as_source(source)
    if isinstance(grammar, Text):
        if isinstance(grammar.source, files.PATH_TYPES):
            return _load_grammar(format_named("list"), grammar.source, grammar.reading, (), None, {}, None)
        return Grammar({"phrases": Rule(Choice(tuple(grammar.corpus())), public=True)}, ("phrases",))
    if not isinstance(grammar, Grammar | Network):
        raise wrong_kind(grammar, "a grammar or a network")
    return grammar


def as_network(source: Any) -> Network:
    """A stochastic network."""
    from fstlm.grammar.compiler import compile_grammar
    from fstlm.wfst.algorithms import normalize

    grammar = as_grammar(source)
    return compile_grammar(grammar) if isinstance(grammar, Grammar) else normalize(grammar)


def as_model(source: Any, state: str | None = None) -> LanguageModel:
    """A model of any kind. `state` picks one state of a per-state model, which must have it."""
    from fstlm.ngram.networks import from_network

    model = as_source(source)
    if state is not None:
        return _in_state(model, state)
    if isinstance(model, Network):
        return from_network(model)
    if (kind := stored.kind_of(model)) == "rescorer":
        raise wrong_kind(model, "a model", "give it to fstlm rescore --with")
    if kind is None:
        raise wrong_kind(model, "a model", "fstlm train makes a model from it")
    return model


def _in_state(model: Any, state: str) -> LanguageModel:
    """A turn in a new state gets the general model, but a state that is asked for by name must exist."""
    if stored.kind_of(model) != "state model":
        raise wrong_kind(model, "a model for each state", "fstlm adapt makes one, or leave out --state")
    if state not in model.states:
        remedy = did_you_mean(state, model.states, f"the states are {listed(model.states, 20)}")
        raise FstlmError(f"there is no state {state}", Place(name_of(model)), remedy)
    return model.for_state(state)


def as_turns(source: Any) -> "list[Turn]":
    """From a path, or from turns or dictionaries."""
    from fstlm.text.turns import Turn

    turns = load(source) if isinstance(source, files.PATH_TYPES) else source
    if isinstance(turns, Text) and isinstance(turns.source, files.PATH_TYPES):
        return format_named("turns").module.read(turns.source, turns.reading)
    if not isinstance(turns, Iterable):
        raise wrong_kind(turns, "turns", "give JSON Lines with one turn a line")
    return [turn if isinstance(turn, Turn) else Turn.from_json(turn) for turn in turns]


def as_vocabulary(source: Any) -> Vocabulary:
    """The words of a list of words, a text, a grammar or a model. A symbol table's numbers are not words."""
    if isinstance(source, Vocabulary):
        return source
    source = as_source(source)
    if isinstance(source, Text):
        return _listed_words(source)
    if (phrases := listed_phrases(source)) and phrases.items:
        return Corpus.of(map(str, phrases.items)).vocabulary  # a word with a count of 0 is listed too
    return as_network(source).vocabulary if isinstance(source, Grammar) else source.vocabulary


def listed_phrases(grammar: Grammar | Network) -> Choice | None:
    """The phrases of a grammar that is no more than a list."""
    if isinstance(grammar, Grammar) and len(grammar.rules) == 1:
        (rule,) = grammar.rules.values()
        if isinstance(rule.body, Choice) and all(isinstance(item, str) for item in rule.body.items):
            return rule.body
    return None


def _listed_words(text: Text) -> Vocabulary:
    lines = text.reading.spoken("".join(text.blocks()))
    if not (fields := lines.split()):
        raise FstlmError("there are no words here", Place(text.name))
    if "<eps>" in fields[:1] or re.fullmatch(r"(?:\s*+\S++[ \t]++\d++[ \t]*+\n)++\s*", lines):
        return Vocabulary.of(word for word in fields[::2] if not re.fullmatch(r"<eps>|#\d+", word))
    return Corpus.from_lines(lines).vocabulary


def name_of(source: Any) -> str:
    """For messages."""
    loaded_from = _file_names[source] if source in _file_names else None  # noqa: SIM401  (get fails on None)
    return getattr(source, "name", None) or loaded_from or f"<{kind_of(source)}>"


def kind_of(source: Any) -> str:
    return stored.kind_of(source) or ("turns" if isinstance(source, list) else type(source).__name__.lower())


def kind_in_words(source: Any) -> str:
    """For messages: "a grammar", or "counts"."""
    kind = kind_of(source)
    return kind if kind.endswith("s") else f"a {kind}"


def wrong_kind(source: Any, needed: str, remedy: str = "") -> FstlmError:
    cause = f"expected {needed}, but this is {kind_in_words(source)}"
    return FstlmError(cause, None if isinstance(source, list) else Place(name_of(source)), remedy)


def check_case(*sources: Any) -> None:
    """Stop if loaded sources plainly disagree in case. Of a text, only the start is read."""
    given = [source for source in sources if source is not None]
    if len(given) > 1:
        require_same_case({name_of(source): _some_words(source) for source in given})


def _some_words(source: Any) -> Vocabulary:
    if isinstance(source, Text):
        return source.head().vocabulary
    if isinstance(source, Grammar):
        parts = (part for rule in source.rules.values() for part in islice(walk(rule.body), 200))
        return Corpus.of(part for part in parts if isinstance(part, str)).vocabulary
    return source if isinstance(source, Vocabulary) else source.vocabulary
