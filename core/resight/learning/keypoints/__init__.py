"""Keypoint descriptors by supervised kernel ICA. Section and equation numbers are the SKICA paper's."""
