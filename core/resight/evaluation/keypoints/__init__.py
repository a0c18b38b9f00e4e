"""The object recognition experiments of the SKICA paper (section 4), on any folder of classes.

Section, table and figure numbers refer to "Local Image Descriptors Using Supervised Kernel ICA"
(PSIVT 2009, doi:10.1007/978-3-540-92957-4_9).
"""
