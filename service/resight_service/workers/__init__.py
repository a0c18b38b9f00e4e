"""The builder and the matcher, with their further work: monitoring links, upkeep and self-training."""
