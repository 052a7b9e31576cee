"""N-best lists and lattices: rescoring, tuning, choosing and error rates.

Rescoring
    rescorer, explaining            the log-linear model, and each score by feature
    lists, lattices                 many lists as arrays; a rescorer's weights on lattices
    candidates                      the sentences to choose from
    features, evidence              what is measured of each
    confusions, confusion_learning  a recognizer's habitual errors
    transducer                      those as a table or an FST
    tuning, fitting                 choosing features, and the search for weights
    settings                        every tuned constant

Error rates
    error_rates, scored             the figures of a system, and the errors of each turn
    pairing                         matching results with references
    alignment, units, alternatives  edit distance; words or characters; sclite's { a / b }
    concepts, significance          errors of meaning; the bootstrap
    choosing                        the better of two decodes
    reports                         tables for people

formats/ has the files.
"""
