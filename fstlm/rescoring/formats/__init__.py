"""The files that hold a recognizer's results, and their references.

nbest_files             N-best lists and lattices of any format, to be rescored, and what rescoring writes
kaldi, srilm            N-best lists
scored_files            any of these, or transcripts, to be scored against each other
lines, trn, mlf         transcripts: plain and Kaldi text, sclite's, and HTK's
fillers                 silences and noises
"""
