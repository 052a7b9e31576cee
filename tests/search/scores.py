"""Made-up CTC scores, and the best path through them by explicit composition in pynini."""

import numpy as np
import pynini

LETTERS = ["<pad>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]


def spoken(text, symbols=LETTERS, sureness=12.0, seed=0):
    """Logits in which each letter takes two frames and a blank."""
    path = [0] + [
        one for letter in text.upper().replace(" ", "|") for one in [symbols.index(letter)] * 2 + [0]
    ]
    noise = np.random.default_rng(seed).normal(0, 0.3, (len(path), len(symbols)))
    return sureness * np.eye(len(symbols))[path] + noise


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _fst(arcs, finals):
    fst = pynini.Fst()
    fst.add_states(1 + max([0, *finals, *(max(arc[:2]) for arc in arcs)]))
    fst.set_start(0)
    for source, target, read, written, cost in arcs:
        fst.add_arc(source, pynini.Arc(read, written, float(cost), target))
    for state, cost in finals.items():
        fst.set_final(state, float(cost))
    return fst


def explicit_paths(log_probs, pieces, network, lm_weight, word_bonus, count=1):
    """The best distinct sentences of scores o T o pieces o L o G, with their scores. Token 0 is the blank."""
    frames, width = log_probs.shape
    scores = _fst(
        [(t, t + 1, k + 1, k + 1, -log_probs[t, k]) for t in range(frames) for k in range(width)], {frames: 0}
    )
    collapse = [
        (last, k, k + 1, 0 if k in (0, last) else k + 1, 0) for last in range(width) for k in range(width)
    ]
    to_bytes, fresh = [], 1
    for token, piece in list(enumerate(pieces))[1:]:
        states = [0, *range(fresh, fresh + len(piece) - 1), 0]
        fresh += len(piece) - 1
        to_bytes += [
            (states[i], states[i + 1], (token + 1) * (i == 0), ord(c), 0) for i, c in enumerate(piece)
        ]
    # State 0 is after a boundary, and state 1 right after a word.
    lexicon, fresh = [(0, 0, 32, 0, 0), (1, 0, 32, 0, 0)], 2
    words = network.vocabulary.words
    for label, word in list(enumerate(words))[3:]:
        states = [0, *range(fresh, fresh + len(word) - 1), 1]
        fresh += len(word) - 1
        lexicon += [
            (states[i], states[i + 1], ord(c), label * (i == 0), -word_bonus * (i == 0))
            for i, c in enumerate(word)
        ]
    arcs = zip(
        network.sources + 1, network.targets + 1, network.words, network.words, lm_weight * network.costs
    )
    finals = {state + 1: lm_weight * cost for state, cost in enumerate(network.final_costs) if cost < np.inf}
    grammar = _fst([(0, network.start + 1, 0, 0, 0), *arcs], finals)
    composed = scores @ _fst(collapse, dict.fromkeys(range(width), 0)) @ _fst(to_bytes, {0: 0})
    composed = (composed @ _fst(lexicon, {0: 0, 1: 0}) @ grammar).project("output")
    best = pynini.shortestpath(
        composed.rmepsilon() if count > 1 else composed, nshortest=count, unique=count > 1
    )
    paths, found = best.paths(), []
    while not paths.done():
        found.append((" ".join(words[label] for label in paths.olabels() if label), -float(paths.weight())))
        paths.next()
    return sorted(found, key=lambda path: -path[1])
