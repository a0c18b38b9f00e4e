"""Measuring identification on labelled vehicles, as the paper does and past it."""
