"""From texts, grammars and counts to models: pooling, training, mixing and the choice of words."""
