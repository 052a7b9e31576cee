"""Putting class tokens into a grammar. A grammar says where its slots are, so its own words are never tagged.

A slot is a rule with the name of a class, or a placeholder such as `<city>` among the words.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from fstlm.base import progress
from fstlm.grammar import tree
from fstlm.grammar.tree import NULL, VOID, Choice, Expression, Grammar, Rule
from fstlm.modeling.sources import listed_phrases, stochastic_network
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import relabeled
from fstlm.ngram.classes.tokens import bare, token_for
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.matching.forward import Matcher
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import remove_epsilons

_MORE_PHRASES = 1000  # that are checked of a rule, beyond two for each of its arcs
_UNRELATED_SHARE = 0.5  # of a slot, for a class whose part in the rule is nil or too large to list


def tagged_grammar(grammar: Grammar, classes: Classes, class_rules: Collection[str] = ()) -> Grammar:
    """With tokens in its slots. `class_rules` are the rules that classes were made from.

    A plain list of sentences that has no placeholder shows no slots, and is tagged as a text is.
    """
    rules, is_list = dict(grammar.rules), _is_plain_list(grammar)
    for name, token in ({} if is_list else slot_rules(grammar, classes)).items():
        body = _slot(grammar, name, token, None if name in class_rules else classes.networks[token])
        rules[name] = replace(rules.get(name, Rule(body)), body=body)
    grammar = Grammar(rules, grammar.roots, grammar.name, grammar.language, grammar.depth)
    phrases = list(dict.fromkeys(_phrases(grammar)))
    corpus = Corpus.of(phrases)
    tagged = classes.with_own_tokens(corpus)
    if is_list and not has_tokens(tagged.vocabulary, classes):
        tagged = classes.tag(tagged)
    if tagged is corpus:
        return grammar
    respelled = dict(zip(phrases, tagged))
    return grammar.rewrite(lambda part: respelled[part] if isinstance(part, str) else part)


def tagged_network(network: Network, classes: Classes) -> Network:
    """With tokens for its placeholders."""
    return relabeled(network, *classes.own_tokens_for(network.vocabulary))


def has_tokens(vocabulary: Vocabulary, classes: Classes) -> bool:
    return bool((vocabulary.ids(classes.tokens) != UNKNOWN).any())


def written_words(grammar: Grammar) -> Vocabulary:
    """The words in the rules, which are found without compiling them."""
    return Corpus.of(_phrases(grammar)).vocabulary


def slot_rules(grammar: Grammar, classes: Classes) -> dict[str, str]:
    """The token for each rule, defined or only referred to, that has the name of a class."""
    tokens = {bare(token).casefold(): token for token in classes.tokens}
    names = {*grammar.rules, *(part.name for part in _parts(grammar) if isinstance(part, tree.Reference))}
    # An imported rule's name starts with that of its grammar.
    short = {name: bare(token_for(name.rpartition(".")[2])).casefold() for name in sorted(names)}
    return {name: tokens[key] for name, key in short.items() if key in tokens}


def _slot(grammar: Grammar, name: str, token: str, members: Network | None) -> Expression:
    """The token in place of the rule's phrases. Those that are not among `members` stay beside it."""
    from fstlm.grammar.generating.enumeration import enumerate_sentences

    if name not in grammar.rules or grammar.rules[name].body == VOID:
        return token
    network = remove_epsilons(stochastic_network(grammar.rooted_at(name)))
    empty_share = float(np.exp(-network.final_costs[network.start]))  # a class has no empty member
    shares = {NULL: empty_share, token: 1 - empty_share}
    if members is not None:
        most = 2 * network.arc_count + _MORE_PHRASES
        phrases = Corpus.concatenate(list(enumerate_sentences(network, limit=most)))
        # A wildcard is a list that was left open, which any class fills.
        is_closed = (phrases.lengths > 0) & (phrases.sum_by_sentence(phrases.tokens == UNKNOWN) == 0)
        lacking = phrases.take(is_closed & np.isinf(Matcher(members).costs(phrases)))
        if len(lacking) and list(lacking) != [token]:
            progress.note(
                f"{grammar.name}: phrases of the rule {name} that {token} lacks stay beside it as words"
            )
            own_shares = np.exp(-Matcher(network).costs(lacking))
            shares[token] -= own_shares.sum()
            if len(phrases) == most or len(lacking) == np.count_nonzero(phrases.lengths):
                return Choice((token, grammar.rules[name].body), (_UNRELATED_SHARE, 1 - _UNRELATED_SHARE))
            for phrase, share in zip(lacking, own_shares.tolist()):
                shares[phrase] = shares.get(phrase, 0) + share
    shares = {item: float(share) for item, share in shares.items() if share > 0}
    return token if list(shares) == [token] else Choice(tuple(shares), tuple(shares.values()))


def _is_plain_list(grammar: Grammar) -> bool:
    """Whether it was read from a list, whose one rule stands on no line of the file."""
    places = [rule.place for rule in grammar.rules.values()]
    return listed_phrases(grammar) is not None and all(place and place.line is None for place in places)


def _parts(grammar: Grammar) -> Iterator[Expression]:
    return (part for rule in grammar.rules.values() for part in tree.walk(rule.body))


def _phrases(grammar: Grammar) -> Iterator[str]:
    return (part for part in _parts(grammar) if isinstance(part, str))
