"""Hyper-feature cascades. Section and equation numbers refer to Ferencz, Learned-Miller and Malik,
"Learning to Locate Informative Features for Visual Identification" (IJCV)."""
