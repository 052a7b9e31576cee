"""Decoding as composition on the fly: token scores, a lexicon, and any grammar or model. No torch here.

spelled     a network, a class or an n-gram's words, as arcs that carry spellings
graph       those parts in one set of tables, with the n-gram
automaton   the tables as an automaton over bytes and tokens, built as far as a search goes
beam        CTC token passing through it
traceback   from the search's back pointers to words, lattices and N-best lists
ctc         the Decoder, and its streams
prefixes    the automaton stepped from Python, for decoders that write text
settings    the tuned constants
"""
