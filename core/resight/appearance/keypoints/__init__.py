"""Descriptors as further evidence on the pairs that a link's cascade leaves undecided."""
