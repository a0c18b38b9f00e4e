"""Hyper-feature cascades, which compare two crops by searching one for informative patches of the other.

Section and equation numbers refer to Ferencz, Learned-Miller and Malik, "Learning to Locate Informative
Features for Visual Identification" (IJCV).
"""
