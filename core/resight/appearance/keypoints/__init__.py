"""Keypoint descriptors, as further evidence on the pairs that a link's cascade leaves undecided.

Section and equation numbers refer to "Local Image Descriptors Using Supervised Kernel ICA"
(PSIVT 2009, doi:10.1007/978-3-540-92957-4_9).
"""
