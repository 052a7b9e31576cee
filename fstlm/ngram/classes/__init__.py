"""Class models: an n-gram over words and class tokens, and a stochastic network for each class.

classes, networks   the classes, and how their networks are built and spliced into others
lexicon             all classes as one automaton, which finds members in text
tagging, learning   one reading of a text, and the members' weights from it
training            what that adds to training a plain model
model, readings     the ClassModel, which sums over every reading
mixing, flattening  mixtures of class models, and the nearest plain word model
files, exports      other toolkits' class files, read and written
records             checks on what a .fstlm file holds beyond n-grams
"""
