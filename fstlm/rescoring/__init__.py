"""N-best lists and lattices: rescoring, tuning, choosing and error rates.

formats, pairing        recognizers' files, and matching them with references
lists, lattices         many lists as arrays, and lattices composed with models
confusions, transducer  a recognizer's habitual errors, and their exports
candidates              the sentences to choose from
features, evidence      what is measured of each
rescorer, explaining    `rescore`, and each score by feature
tuning, fitting         `tune`, and its search for weights
choosing                `choose`
error_rates             `wer`, with alignment, concepts, significance and reports
"""
