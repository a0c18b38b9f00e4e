"""Fitting models, with labels or without."""
