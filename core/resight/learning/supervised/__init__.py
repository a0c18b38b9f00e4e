"""Learns a link's model from labelled pairs. Section numbers are those that `appearance.cascade` cites."""
