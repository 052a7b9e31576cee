"""Tagging the sources of `count` and `train`: texts, grammars and networks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.base.workspace import Workspace, release
from fstlm.grammar import tree
from fstlm.grammar.tree import NULL, VOID, Choice, Expression, Grammar, Rule
from fstlm.modeling.sources import TrainingSource, check_case, stochastic_network, vocabulary_of
from fstlm.ngram import counting
from fstlm.ngram.classes.classes import Classes, bare, token_for
from fstlm.ngram.classes.training import tag_and_learn
from fstlm.ngram.counts import Counts
from fstlm.ngram.trie import check_order
from fstlm.text.corpus import Corpus, Text
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.algorithms import remove_epsilons
from fstlm.wfst.forward import Matcher
from fstlm.wfst.network import Network
from fstlm.wfst.walks import Walker

MEMBER_WEIGHTS = ("auto", "learned", "given", "uniform")
_SAMPLE = 200_000  # sentences that stand for a network
_PROBES = 300  # sentences of a rule, which tell whether a class covers it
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

    def __iter__(self) -> Iterator[Corpus]:
        for codes, offsets, tokens in self.arrays:
            yield Corpus(Vocabulary(Strings(codes, offsets)), tokens)
            release()

    def vocabulary(self) -> Vocabulary:
        words, corpora = Vocabulary.of([]), iter(self)
        while some := [corpus.vocabulary for corpus in islice(corpora, _MERGED)]:
            words = Vocabulary.merge([words, *some])[0]
        return words


@dataclass(frozen=True, eq=False)
class _Tagged(Text):
    """Tagged blocks as a text, which is counted like any other."""

    held: _Blocks = field(kw_only=True)

    def blocks(self, size: int = _BLOCK) -> Iterator[str]:
        return (str(corpus.to_bytes(), "utf-8") for corpus in self.held)


def tag_sources(
    inputs: Sequence[TrainingSource],
    classes: Classes | None,
    rules: Sequence[str],
    member_weights: str,
    vocabulary: Vocabulary | None,
    order: int,
    workspace: Workspace,
    closed: bool = False,
) -> tuple[tuple[TrainingSource, ...], Vocabulary, Classes]:
    """Tagged sources for `pool_counts`, their vocabulary, and the classes. Counts are taken as tagged."""
    check_order(order)
    sources, given = list(inputs), classes or Classes({})
    check_case(*(one for one in sources if not isinstance(one, Counts)), given, vocabulary)
    if rules:
        own = {token_for(rule): _rule_of(sources, rule) for rule in rules}
        networks = {token: stochastic_network(rule) for token, rule in own.items()}
        weighted = frozenset(
            token
            for token, rule in own.items()
            if any(
                isinstance(part, Choice) and len(set(part.weights or ())) > 1
                for one in rule.rules.values()
                for part in tree.walk(one.body)
            )
        )
        given = Classes.of(networks, weighted).updated(given)
    given = _within(_weighed(given, member_weights), vocabulary)
    with progress.task("tagging"):
        texts = {
            place: _Blocks.of(parallel.stream(text.encode, text.blocks(_BLOCK), workspace.threads), workspace)
            for place, text in enumerate(sources)
            if isinstance(text, Text)
        }
        blocks = _Blocks([block for text in texts.values() for block in text.arrays])
        if texts and len(texts) == len(sources) and not blocks.arrays:
            raise FstlmError("there are no sentences to count", Place(sources[0].name))
        for text in texts.values():
            given = _apart_from_words(given, text)
        tagged, learned = tag_and_learn(blocks, given, workspace)
        for place, text in texts.items():
            sources[place] = _Tagged((), held=_Blocks.of(islice(tagged, len(text.arrays)), workspace))
    for place, source in enumerate(sources):
        if isinstance(source, Grammar):
            sources[place] = _tagged_grammar(source, given, rules)
        elif isinstance(source, Network):
            progress.note(f"{source.name}: a network has no rules, so {_SAMPLE:,} samples of it are tagged")
            sample = given.tag(_sample(stochastic_network(source), _SAMPLE))
            sources[place] = counting.count([sample], order, None, sample.vocabulary, workspace).scaled(
                1 / _SAMPLE
            )
    if vocabulary is None:
        parts = [one.held.vocabulary() if isinstance(one, _Tagged) else vocabulary_of(one) for one in sources]
        # Without `<unk>`, a member's word needs a place in the n-gram to be possible on its own.
        vocabulary = Vocabulary.merge([*parts, *[given.vocabulary] * closed])[0]
    return tuple(sources), Vocabulary.merge([vocabulary, Vocabulary.of(given.tokens)])[0], learned


def fitted(
    classes: Classes, corpora: Sequence[Corpus], vocabulary: Vocabulary | None
) -> tuple[Classes, Vocabulary | None]:
    """The classes as this text and a fixed vocabulary need them, and that vocabulary with their tokens."""
    classes = _apart_from_words(_within(classes, vocabulary), corpora)
    return classes, vocabulary and Vocabulary.merge([vocabulary, Vocabulary.of(classes.tokens)])[0]


def _within(classes: Classes, vocabulary: Vocabulary | None) -> Classes:
    if vocabulary is None:
        return classes
    if not (kept := classes.within(vocabulary)).tokens:
        cause = "no member of any class is in the vocabulary"
        raise FstlmError(cause, Place(classes.name), "add the members' words to it")
    return kept


def _apart_from_words(classes: Classes, text: Iterable[Corpus]) -> Classes:
    """In a text that still spells out its foods, `food` is a word and no tag, so the class gains a `$`."""
    names = [token for token in classes.tokens if token.isalpha() and token.islower()]
    words = names and {name for corpus in text for name in names if name in corpus.vocabulary}
    if not words:
        return classes
    found = {classes.tokens[number] for corpus in text for number in np.unique(classes.find(corpus).classes)}
    return classes.renamed({word: token_for(word) for word in found.intersection(words)})


def _weighed(classes: Classes, member_weights: str) -> Classes:
    if member_weights not in MEMBER_WEIGHTS:
        remedy = f"use one of {', '.join(MEMBER_WEIGHTS)}"
        raise FstlmError(f"member weights cannot be {member_weights}", remedy=remedy)
    if member_weights == "auto":
        return classes
    classes = classes.uniform() if member_weights == "uniform" else classes
    return replace(classes, weighted=frozenset(() if member_weights == "learned" else classes.tokens))


def _rule_of(sources: Sequence[TrainingSource], name: str) -> Grammar:
    grammars = [source for source in sources if isinstance(source, Grammar)]
    for grammar in grammars:
        if name in grammar.rules:
            return grammar.rooted_at(name)
    known = (rule for grammar in grammars for rule in grammar.rules)
    remedy = did_you_mean(name, known, "--class-rule names a rule of a grammar that is among the sources")
    raise FstlmError(f"there is no rule {name}", remedy=remedy)


def _sample(network: Network, count: int) -> Corpus:
    return Walker.of(network).sentences(count, np.random.default_rng(0))


def _tagged_grammar(grammar: Grammar, classes: Classes, class_rules: Sequence[str]) -> Grammar:
    """A rule becomes the token of a class of its name that covers it. Other phrases are tagged as text."""
    tokens = {bare(token).casefold(): token for token in classes.tokens}
    parts = (part for rule in grammar.rules.values() for part in tree.walk(rule.body))
    names = {*grammar.rules, *(part.name for part in parts if isinstance(part, tree.Reference))}
    rules = dict(grammar.rules)
    for name in sorted(names):
        if token := tokens.get(bare(token_for(name.rpartition(".")[2])).casefold()):
            body = _standing_for(grammar, name, token, classes, name in class_rules)
            if body is not None:
                rules[name] = replace(rules.get(name, Rule(body)), body=body)
    plain = Grammar(rules, grammar.roots, grammar.name, grammar.language, grammar.depth).rewrite(
        _run_together
    )
    parts = (part for rule in plain.rules.values() for part in tree.walk(rule.body))
    phrases = list({part for part in parts if isinstance(part, str)})
    tagged = dict(zip(phrases, classes.tag(Corpus.of(phrases))))
    return plain.rewrite(lambda part: tagged[part] if isinstance(part, str) else part)


def _standing_for(
    grammar: Grammar, name: str, token: str, classes: Classes, named: bool
) -> Expression | None:
    if name not in grammar.rules or grammar.rules[name].body == VOID:
        return token
    network = remove_epsilons(stochastic_network(grammar.rooted_at(name)))
    sample = _sample(network, _PROBES).without_empty()
    # A wildcard is a list that was left open, which any class fills.
    closed = sample.take(sample.sum_by_sentence(sample.tokens == UNKNOWN) == 0)
    if not named and np.isinf(Matcher(classes.networks[token]).costs(closed)).any():
        progress.note(
            f"{grammar.name}: the rule {name} has phrases that {token} lacks, so each is tagged alone"
        )
        return None
    empty = float(np.exp(-network.final_costs[network.start]))  # a class has no empty member
    return Choice((token, NULL), (1 - empty, empty)) if empty else token


def _run_together(part: Expression) -> Expression:
    """Neighboring words become one phrase, so that a member of several words is found."""
    if not isinstance(part, tree.Sequence):
        return part
    items: list[Expression] = []
    for is_words, run in groupby(part.items, lambda item: isinstance(item, str)):
        parts = list(run)
        items += [" ".join(map(str, parts))] if is_words else parts
    return items[0] if len(items) == 1 else tree.Sequence(tuple(items))
