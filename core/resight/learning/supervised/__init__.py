"""Learning a link's model from labelled pairs."""
