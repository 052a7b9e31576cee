"""One module for each grammar format that fstlm writes. Each `write` gives a grammar as text."""
