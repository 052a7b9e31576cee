"""Class models: an n-gram over words and class tokens, and a stochastic network for each class.

classes, networks    the classes, and how their networks are built and spliced into others
tokens               how class tokens are spelled
lexicon              all classes as one automaton, which finds members in text
evidence, tagging    whether a text uses a member's words as that member, and the likeliest reading
learning             the members' weights from the tagged text
training             what that adds to training a plain model
settings             the tuned constants of tagging and training
model, readings      the ClassModel, which sums over every reading
joining, mixing      class models from a class ARPA and its classes, and from other models
flattening           the nearest plain word model
files, folders       other toolkits' class files, and folders with a file for each class
exports              classes written for other toolkits
"""
