"""A simulated road with known truth, for demos and tests. It is no evidence of accuracy."""
