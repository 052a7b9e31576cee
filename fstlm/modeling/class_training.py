"""Tagging the sources of `count` and `train`: texts, grammars and networks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.base.workspace import Workspace, release
from fstlm.grammar.tree import Grammar
from fstlm.modeling import slots
from fstlm.modeling.class_sources import classes_of
from fstlm.modeling.sources import TrainingSource, check_case, stochastic_network, vocabulary_of
from fstlm.ngram import counting
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.tokens import token_for
from fstlm.ngram.classes.training import tag_and_learn
from fstlm.ngram.counts import Counts
from fstlm.ngram.trie import check_order, unigram
from fstlm.text.corpus import Corpus, Text
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.wfst.generating.walks import Walker
from fstlm.wfst.network import Network

MEMBER_WEIGHTS = ("auto", "learned", "given", "uniform")
_SAMPLE = 200_000  # sentences that stand for a network
_BLOCK = 1 << 20  # bytes
_MERGED = 16  # blocks whose vocabularies are merged at once


@dataclass(frozen=True)
class _Blocks:
    """A text in the workspace, where it can be gone through again even if it came from a pipe."""

    arrays: list[list[Array]]

    @classmethod
    def of(cls, corpora: Iterable[Corpus], workspace: Workspace) -> "_Blocks":
        arrays = []
        for corpus in filter(len, corpora):
            words = corpus.vocabulary.strings
            arrays.append(list(map(workspace.keep, (words.codes, words.offsets, corpus.tokens))))
            release()
        return cls(arrays)

    @classmethod
    def joined(cls, texts: Iterable["_Blocks"]) -> "_Blocks":
        return cls([block for text in texts for block in text.arrays])

    def __len__(self) -> int:
        return len(self.arrays)

    def __iter__(self) -> Iterator[Corpus]:
        for codes, offsets, tokens in self.arrays:
            yield Corpus(Vocabulary(Strings(codes, offsets)), tokens)
            release()


@dataclass(frozen=True, eq=False)
class _TaggedText(Text):
    """Tagged blocks as a text, which is counted like any other."""

    held: _Blocks = field(kw_only=True)

    def blocks(self, size: int = _BLOCK) -> Iterator[str]:
        return (str(corpus.to_bytes(), "utf-8") for corpus in self.held)


def tag_sources(
    sources: Sequence[TrainingSource],
    classes: Classes | None,
    rules: Sequence[str],
    member_weights: str,
    vocabulary: Vocabulary | None,
    order: int,
    workspace: Workspace,
    closed: bool = False,
) -> tuple[tuple[TrainingSource, ...], Vocabulary, Classes]:
    """Put class tokens into the sources. Counts are taken as tagged.

    Args:
        rules: Rules of the grammars among the sources, which become further classes.
        member_weights: One of MEMBER_WEIGHTS.
        vocabulary: Fixes the words. Members with any other are left out.
        closed: The model will have no `<unk>`, so it needs every word of every member.

    Returns:
        The tagged sources, the n-gram's vocabulary, and the classes with the weights that texts taught them.
    """
    check_order(order)
    classes = classes or Classes({})
    check_case(*sources, classes, vocabulary)
    if rules:
        classes = _classes_of_rules(sources, rules).updated(classes)
    classes = _within(_weighted_as(member_weights, classes), vocabulary)
    for source in sources:
        if isinstance(source, Grammar):
            classes = apart_from_grammar(classes, source)
    with progress.task("tagging"):
        texts = {place: one for place, one in enumerate(sources) if isinstance(one, Text)}
        tagged_texts, classes, learned = _tagged_texts(list(texts.values()), classes, workspace)
    if len(texts) == len(sources) > 0 and not any(text.held for text in tagged_texts):
        raise FstlmError("there are no sentences to count", Place(sources[0].name))

    tagged = list(sources)
    for place, text in zip(texts, tagged_texts):
        tagged[place] = text
    for place, source in enumerate(sources):
        if isinstance(source, Grammar):
            tagged[place] = slots.tagged_grammar(source, classes, rules)
        elif isinstance(source, Network):
            tagged[place] = _tagged_network(source, classes, order, workspace)
    classes.report_unused(map(_used_words, tagged))
    if vocabulary is None:
        # A text's words stay known even where all their uses were tagged, and so outlast a change of members.
        parts = [*map(_all_words, tagged), *([classes.vocabulary] if closed else [])]
        vocabulary = _union(parts)
    return tuple(tagged), _union([vocabulary, Vocabulary.of(classes.tokens)]), learned


def fitted(
    classes: Classes, corpora: Iterable[Corpus], vocabulary: Vocabulary | None
) -> tuple[Classes, Vocabulary | None]:
    """The classes as this text and a fixed vocabulary need them, and that vocabulary with their tokens."""
    classes = _apart_from_text(_within(classes, vocabulary), corpora)
    return classes, vocabulary and _union([vocabulary, Vocabulary.of(classes.tokens)])


def apart_from_grammar(classes: Classes, grammar: Grammar) -> Classes:
    """Beside a rule `<food>`, the grammar's `food` is a word and no token, so the class gains a `$`."""
    if not (names := _wordlike_tokens(classes)):
        return classes
    words, filled = slots.written_words(grammar), slots.slot_rules(grammar, classes).values()
    return classes.renamed({name: token_for(name) for name in names if name in words and name in filled})


def _apart_from_text(classes: Classes, text: Iterable[Corpus]) -> Classes:
    """In a text that still spells out its foods, `food` is a word and no token, so the class gains a `$`."""
    names = _wordlike_tokens(classes)
    words = names and {name for corpus in text for name in names if name in corpus.vocabulary}
    if not words:
        return classes
    tagger = classes.tagger(text)
    found = {classes.tokens[number] for corpus in text for number in np.unique(tagger.find(corpus).classes)}
    return classes.renamed({word: token_for(word) for word in found.intersection(words)})


def _wordlike_tokens(classes: Classes) -> list[str]:
    """Tokens with no mark that are in the case of their members: `food` for `thai`, or `FOOD` for `THAI`."""

    def is_like_a_member(token: str) -> bool:
        return " ".join(classes.definitions[token].vocabulary.words[len(MARKERS) :]).isupper()

    names = filter(str.isalpha, classes.tokens)
    return [name for name in names if not name.isupper() or is_like_a_member(name)]


def _tagged_texts(
    texts: Sequence[Text], classes: Classes, workspace: Workspace
) -> tuple[list[_TaggedText], Classes, Classes]:
    """The texts, the classes with the tokens that were put into them, and the same with learned weights."""
    held = [
        _Blocks.of(parallel.stream(text.encode, text.blocks(_BLOCK), workspace.threads), workspace)
        for text in texts
    ]
    for blocks in held:
        classes = _apart_from_text(classes, blocks)
    everything = _Blocks.joined(held)
    if any(classes.with_own_tokens(corpus) is not corpus for corpus in everything):
        everything = _Blocks.of(map(classes.with_own_tokens, everything), workspace)
    tagged, learned = tag_and_learn(everything, classes, workspace)
    results = [
        _TaggedText((), label=text.name, held=_Blocks.of(islice(tagged, len(blocks)), workspace))
        for text, blocks in zip(texts, held)
    ]
    return results, classes, learned


def _tagged_network(network: Network, classes: Classes, order: int, workspace: Workspace) -> Network | Counts:
    """A network with placeholders shows its slots. Any other shows none, and is tagged as a text is."""
    network = slots.tagged_network(network, classes)
    if slots.has_tokens(network.vocabulary, classes):
        return network
    progress.note(f"{network.name}: a network has no rules, so {_SAMPLE:,} samples of it are tagged")
    walker = Walker.of(stochastic_network(network))
    sample = classes.tag(walker.sentences(_SAMPLE, np.random.default_rng(0)))
    counts = counting.count([sample], order, None, sample.vocabulary, workspace)
    return replace(counts.scaled(1 / _SAMPLE), per_sentence=True, name=network.name)


def _all_words(source: TrainingSource) -> Vocabulary:
    if isinstance(source, _TaggedText):
        return _union(corpus.vocabulary for corpus in source.held)
    return vocabulary_of(source)


def _used_words(source: TrainingSource) -> Vocabulary:
    """Of a tagged source, leaving out the tokens that only its vocabulary has."""
    if isinstance(source, _TaggedText):
        return _union(corpus.compact().vocabulary for corpus in source.held)
    if isinstance(source, Counts):
        return source.vocabulary.subset(source.values(unigram(np.arange(len(source.vocabulary)))) > 0)[0]
    return slots.written_words(source) if isinstance(source, Grammar) else vocabulary_of(source)


def _union(vocabularies: Iterable[Vocabulary]) -> Vocabulary:
    union, rest = Vocabulary.of([]), iter(vocabularies)
    while some := list(islice(rest, _MERGED)):
        union = Vocabulary.merge([union, *some])[0]
    return union


def _within(classes: Classes, vocabulary: Vocabulary | None) -> Classes:
    if vocabulary is None:
        return classes
    if not (kept := classes.within(vocabulary)).tokens:
        cause = "no member of any class is in the vocabulary"
        raise FstlmError(cause, Place(classes.name), "add the members' words to it")
    return kept


def _weighted_as(member_weights: str, classes: Classes) -> Classes:
    if member_weights not in MEMBER_WEIGHTS:
        remedy = f"use one of {', '.join(MEMBER_WEIGHTS)}"
        raise FstlmError(f"member weights cannot be {member_weights}", remedy=remedy)
    if member_weights == "auto":
        return classes
    classes = classes.uniform() if member_weights == "uniform" else classes
    return replace(classes, weighted=frozenset(() if member_weights == "learned" else classes.tokens))


def _classes_of_rules(sources: Sequence[TrainingSource], names: Sequence[str]) -> Classes:
    grammars = [source for source in sources if isinstance(source, Grammar)]
    rules = {}
    for name in names:
        if (grammar := next((one for one in grammars if name in one.rules), None)) is None:
            known = (rule for one in grammars for rule in one.rules)
            otherwise = "--class-rule names a rule of a grammar that is among the sources"
            raise FstlmError(f"there is no rule {name}", remedy=did_you_mean(name, known, otherwise))
        rules[name] = grammar.rooted_at(name)
    return classes_of(rules)
