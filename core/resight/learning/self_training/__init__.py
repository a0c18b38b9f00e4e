"""How a link trains its own model on its own traffic, with no labels. `train.self_train` runs the steps."""
