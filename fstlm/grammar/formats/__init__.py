"""One module for each grammar format: text to the rule tree, and back.

jsgf, abnf, grxml, gsl, htk     `read` and `write`; abnf and grxml share `srgs`
lists, hassil, pgf              `read` only; hassil builds on `hassil_templates`, and pgf on gf/
parsing, linking                for readers: tokens and messages, then references between files
draft, loops, unrolling         for writers: fitting a tree to what a format can hold
printing                        for writers: names, numbers and line breaks
"""
