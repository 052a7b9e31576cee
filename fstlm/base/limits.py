"""Sizes past which input is refused. docs/limits.md lists them for users."""

ORDER = 16
NESTING = 200  # brackets inside brackets, within one rule
REPEAT = 10_000  # a stated number of repetitions
PATH_WORDS = 100_000  # in a row, in a grammar or one of its sentences; algorithms advance a word at a time
UNROLLED_RULES = 100_000  # copies that are made to bound recursion by depth or by length
ARCS = 50_000_000  # of one network, after rules are expanded or networks composed
LOOP_TERMS = 20_000  # to write recursion as loops; solving a dense network takes the cube of its states
SAMPLING_TRIES = 2_000  # for each sentence that is kept, where some are rejected
GF_WORD_LETTERS = 200  # of a word that a GF grammar glues together
ALIAS_VALUES = 100_000  # that YAML aliases may add to a file
LISTED_PHRASES = 1_000_000  # of a grammar or a class that has to be spelled out
MOVES = 1_000  # states made from a grammar's tags or rules
LONGEST_SECONDS = 600  # of one recording; a search holds every frame's word ends in memory
LINE_BYTES = 128 << 20
GRAMMAR_BYTES = 1 << 30  # of any file that is read whole
LOG10_BACKOFF = 100  # toolkits write 99.999 for a backoff weight that is infinite
NGRAMS = 2**31 - 1  # in one model; they are numbered with 32 bits
