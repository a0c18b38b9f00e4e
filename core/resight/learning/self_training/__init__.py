"""How a link learns its own model from its own traffic, with no labels."""
