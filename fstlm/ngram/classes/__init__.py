"""Class models: an n-gram over words and class tokens, and a stochastic network for each class.

definitions, member_networks  the classes, and how their networks are built and spliced into others
tokens                        how class tokens are spelled
member_automaton              all classes as one automaton, which finds members in text
evidence, tagging             whether a text uses a member's words as that member, and the likeliest reading
learning                      the members' weights from the tagged text
training, settings            what that adds to training a plain model, and its tuned constants
class_model, readings         the ClassModel, which sums over every reading
joining, interpolation        class models from a class ARPA and its classes, and from other models
flattening                    the nearest plain word model
class_files, folders          other toolkits' class files, and folders with a file for each class
exports                       classes written for other toolkits
"""
