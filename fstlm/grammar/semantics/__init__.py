"""The value of a sentence under the W3C's Semantic Interpretation for Speech Recognition (SISR) 1.0.

scopes          what an SRGS grammar keeps of its files, for its tags' sake
evaluation      from a parse to the steps of its rules and tags
sandbox         the process that runs those steps, and its limits
worker          that process's program, with `interpreter.js`
"""
