"""From networks to networks: trimming, pushing, epsilon removal, determinization, minimization, union."""
