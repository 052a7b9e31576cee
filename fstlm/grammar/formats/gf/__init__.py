"""The steps from a PGF file to rules, which `fstlm.grammar.formats.pgf` takes in this order.

binary          the file: typed functions, and for each language a parallel multiple context-free grammar
probabilities   a `.probs` file beside it
options         the languages and the starting trees that the user chose
forest          the trees that those languages can say, packed, with their probabilities
rules           context-free rules with the same sentences, over GF's tokens
tokens          BIND, CAPIT and pre, which make words of the tokens
"""
