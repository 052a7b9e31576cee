"""The rule tree, its compiler, and a grammar as a corpus.

Start at `tree`: every format is read into a `Grammar`, and `compiler.compile_grammar` makes a network of it.

The tree, and what can be told or made of it without compiling
    building        sequence_of, choice_of, Names: for all who make trees
    structure       which rules use which; missing, unused and unproductive rules
    masses          the summed probability of a rule's derivations
    recursion       left, right and self-embedding recursion
    unrolling       unroll, within_depth: recursion cut off at a depth
    bounding        within_words: recursion cut off at a length
    checking        check_grammar
Reading and writing
    formats/        one module for each format
    joining         join_words: whole words from the pieces that hassil and GF have
    from_network    grammar_of: a network as rules, for the writers
Compiling, in this order
    fragments       lay_out: each rule as a small network that calls others
    closing         left and right recursion become loops
    expansion       expand: calls become copies
    selection       with_tags, given_tags: only the sentences that carry some tags
Generating
    sampling        sample_sentences, sample_treebank
    enumeration     list_sentences; both give `batches.Sentences`
    expected        expected_counts of n-grams, exactly
    measures        describe: size, lengths and entropy
Parsing
    parsing         parses, log10_probs
    coverage        what a text has and a grammar lacks, with the `nearest` sentences
    weighing        weights from `examples`
Drawing
    drawing/        railroad diagrams and graphs
"""
