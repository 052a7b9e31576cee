"""The parts of the reader of Grammatical Framework files: `fstlm.grammar.formats.pgf` puts them together."""
