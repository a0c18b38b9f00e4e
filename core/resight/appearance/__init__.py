"""How alike two reports look: the scorer, and the cues that it is made of."""
