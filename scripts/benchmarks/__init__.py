"""The benchmark: `jobs/` says what is run, `running` runs and checks it, and `table` prints it.

Everything runs in a scratch folder inside the work folder, so commands name their files by short relative
paths: ../inputs, ../data, ../grammars and ../peers.
"""
