"""The search for Whisper, which writes text a piece at a time. The caller runs the model.

prefixes    the search graph, stepped from Python; `sentence` is one known sentence in that form
constraint  the tokens that may come next
beam        the search under that constraint
prompt      what Whisper reads first
confidence  whether the result is what was said
settings    the tuned constants
"""
