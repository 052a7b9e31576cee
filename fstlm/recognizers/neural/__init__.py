"""Acoustic models that run through transformers. Importing these files does not import torch.

hub        a model's files, by name or from a folder
loading    which kind of model that is, and its weights on the best device
ctc        log probabilities of a CTC model, frame by frame
"""
