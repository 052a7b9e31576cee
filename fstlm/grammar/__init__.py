"""The rule tree, its compiler, and a grammar as a corpus.

Start at `tree`: every format is read into a `Grammar`, and `compiler.compile_grammar` makes a network of it.

Reading and writing
    formats/        one module for each format
    building        sequence_of, choice_of, Names: for all who make trees
    joining         join_words: whole words from the pieces that hassil and GF have
    from_network    grammar_of: a network as rules, for the writers
Compiling, in this order
    analysis        missing, idle and recursive rules, and each rule's mass
    fragments       lay_out: each rule as a small network that calls others
    recursion       cycles of calls become loops, or are unrolled
    expansion       expand: calls become copies
A grammar as a corpus
    sampling        weighted_walker, uniform_draw
    enumeration     enumerate_sentences
    expected        expected_counts of n-grams, exactly
    parsing         parses, log10_probs
    selection       with_tags: only the sentences that carry some tags
    bounding        within_depth, within_words: only the shallow or the short ones
Tools for grammar writers
    checking        check_grammar
    measures        describe: size, lengths and entropy
    nearest         nearest_sentence, for coverage reports
    weighing        weights from example sentences, counted on a `trellis`
    drawing/        railroad diagrams and graphs
"""
