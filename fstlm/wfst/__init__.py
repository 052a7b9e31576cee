"""Weighted networks as arrays, the door to OpenFst, composition and network file formats.

Start at `network`: a `Network` is frozen, and every algorithm is a function that returns a new one.

Shape and weights
    algorithms      trim, normalize, visits, remove_epsilons
    optimize        optimize, determinize, minimize, each within a bound
    lengths         within_length, is_finite
    graph, epsilons what those stand on: exact sums over paths, and over empty arcs
Sentences out
    walks           Walker: random ones
    listing         shortest_first, best_first: all of them
    nbest           best_sentences of each `lattice`
Sentences in
    forward         Matcher: probabilities, where there are no epsilons
    chart           ChartParser: any network, with outputs as `derivations`; pruned by `lookahead`
With a language model
    composition     compose, with backoff followed exactly
    combination     a grammar beside a model, and a model in place of wildcards
    backoff         epsilon standing in for backoff, and the error of that
Files and OpenFst
    formats/        one module for each format
    openfst         to_fst, from_fst, by way of `binary`
    symbols         words.txt; `spelling` turns a file's symbols into words
"""
