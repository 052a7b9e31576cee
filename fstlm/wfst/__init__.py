"""Weighted networks in arrays, their algorithms, and network file formats.

Start at `network`: a `Network` is frozen, and every algorithm is a function that returns a new one. Weights
are in the log semiring: a cost is -ln p, and a sentence's probability is the sum over its paths. A module
that has an algorithm of its own says at its top why OpenFst's is not used.

semiring, graph, numbering  sums of costs; searches and exact path sums; a number for each distinct state
operations/                 basic (trim, push, normalize); optimize: epsilons, determinization, minimization
matching/                   forward and trellis run sentences through a network; chart parses with calls
generating/                 walks draws sentences, and listing gives them all
composition                 with a language model, following backoff exactly
lattice, lattice_batch      a recognizer's lattice; many weighted, composed and searched at once
nbest                       the best distinct sentences
formats/, openfst/          files; and the way to and from pynini
"""
