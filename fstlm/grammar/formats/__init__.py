"""Grammar formats: text to the rule tree, and back.

A reader has `read` for a file and, if its format is text, `parse` for a string.

Readers
    jsgf, gsl, htk      one module each
    srgs_linking        SRGS, from single files in `abnf` or `grxml`, which share `srgs`
    lists               phrase lists; `list_columns` finds a table's phrases and weights
    hassil              Home Assistant, through `hassil_templates` and `hassil_spelling`
    pgf                 Grammatical Framework, through gf/
What the readers share, in the order of their work
    decoding            bytes to text
    parsing             tokens, brackets and messages
    linking             references between files
Writers
    writers/            one module for each format
    draft               a tree on its way to what a format can hold, by `loops` and `unrolling`
    printing            names, numbers and line breaks
"""
