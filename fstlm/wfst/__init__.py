"""Weighted networks in arrays, their algorithms, and network file formats.

Start at `network`: a `Network` is frozen, and every algorithm is a function that returns a new one. Weights
are in the log semiring: a cost is -ln p, and a sentence's probability is the sum over its paths. A module
that has an algorithm of its own says at its top why OpenFst's is not used.

Building blocks
    semiring         sums of costs
    graph            searches, and exact sums over all paths
    numbering        one number for each distinct state that a construction finds
Operations
    algorithms       trim, push, normalize, visits, remove_epsilons
    optimize         the three below in turn, each within a bound
    epsilons         closure, and removal of some or all epsilons
    determinization  the weighted subset construction
    minimization     merging equivalent states
    lengths          within_length, is_finite
    combination      a grammar beside a model, and a model in place of wildcards
Matching sentences
    forward          Matcher: their probabilities or best costs
    trellis          their paths, and how often each arc is expected to be taken
    chart            ChartParser: networks that call one another, and outputs as `derivations`
    lookahead        the arcs that the chart parser can skip
Generating sentences
    walks            Walker: random ones
    listing          shortest_first, best_first: all of them
Models and lattices
    composition      compose with a language model, following backoff exactly
    backoff          epsilon standing in for backoff
    lattice          a recognizer's lattice; `lattice_batch` weights, composes and searches many at once
    nbest            the best distinct sentences
Files and pynini
    formats/         one module for each format
    binary           OpenFst's binary form as arrays; `openfst` takes a network into pynini's algorithms
    labels           what an FST's labels mean: `symbols` of a table, or `characters`
    spelling         between a file's symbols and words
    ngram_topology   whether an automaton is a backoff model
    rewriting        applying rewrite rules
"""
