"""Vehicle re-identification by appearance: arrays in, values out."""
