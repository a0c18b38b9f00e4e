"""Decoding, cropping, framing and augmenting pictures."""
