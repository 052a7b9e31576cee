"""`pronounce`: the phones of words, from a dictionary or guessed."""

from fstlm.api.coercion import as_model_or_source, as_vocabulary
from fstlm.api.types import Source
from fstlm.base import progress
from fstlm.base.errors import FstlmError
from fstlm.grammar.tree import Grammar
from fstlm.lexicon import dictionary as dictionaries
from fstlm.lexicon import pronouncing
from fstlm.lexicon.dictionary import Dictionary
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import MARKERS, Vocabulary


def pronounce(
    words: Source | Vocabulary,
    dictionary: FilePath | Dictionary | None = None,
    *,
    nbest: int | None = None,
    language: str | None = None,
) -> dict[str, list[str]]:
    """The pronunciations of words. Those that the dictionary lacks are guessed by a model learned from it.

    Args:
        words: A list of words, or any text, grammar or model.
        dictionary: In CMU's, Kaldi's or HTK's format, for any language. By default PocketSphinx's US English.
        nbest: The most pronunciations of a word, and the number of guesses. By default a word gets all its
            entries or spoken forms, or one guess.
        language: A tag such as `sv`, for numbers and signs. By default the grammar's, or English.

    Returns:
        For each word, its pronunciations, likeliest first, as phones separated by spaces. A text's words keep
        their order. A note names the words that have none, such as those of another script.

    Example:
        >>> from fstlm.lexicon.dictionary import Dictionary
        >>> known = Dictionary({"bat": ["B AE T"], "tab": ["T AE B"], "two": ["T UW"]})
        >>> fstlm.pronounce(["Bab", "2"], known)
        {'Bab': ['B AE B'], '2': ['T UW']}
    """
    if nbest is not None and not 1 <= nbest <= 100:
        raise FstlmError(f"nbest is {nbest}", remedy="give 1 to 100")
    if not isinstance(dictionary, Dictionary):
        dictionary = dictionaries.read(dictionaries.english_path() if dictionary is None else dictionary)
    if not dictionary.entries:
        raise FstlmError("the dictionary has no entries", remedy="write a word and its phones on each line")
    source = words if isinstance(words, Vocabulary) else as_model_or_source(words)
    language = language or (source.language if isinstance(source, Grammar) else None)
    in_order = _words_of(source) if isinstance(source, Text) else as_vocabulary(source).words[len(MARKERS) :]
    pronounced = pronouncing.pronounce(in_order, [dictionary], language, guesses=nbest or 1)
    if missing := pronounced.missing:
        shown = " ".join(missing[:100]) + " ..." * (len(missing) > 100)
        progress.note(f"{len(missing):,} words have no pronunciation, and are left out: {shown}")
    return {word: variants[:nbest] for word, variants in pronounced.entries.items()}


def _words_of(text: Text) -> list[str]:
    """In their order. Of a symbol table, the words without their numbers."""
    corpus = text.corpus()
    words = " ".join(corpus).split()
    kept = as_vocabulary(Text(corpus, label=text.name)) if words[:1] == ["<eps>"] else corpus.vocabulary
    wanted = set(kept.words[len(MARKERS) :])
    return [word for word in words if word in wanted]
