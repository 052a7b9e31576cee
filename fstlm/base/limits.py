"""Sizes past which input is refused. docs/limits.md lists them for users."""

ORDER = 16
NESTING = 200  # brackets inside brackets, within one rule
REPEAT = 10_000  # a stated number of repetitions
ARCS = 50_000_000  # of one network, after rules are expanded or networks composed
LINE_BYTES = 256 << 20
GRAMMAR_BYTES = 1 << 30  # of any file that is read whole
NGRAMS = 2**31 - 1  # in one model; they are numbered with 32 bits
