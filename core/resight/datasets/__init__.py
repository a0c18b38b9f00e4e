"""Manifests of images, and labelled vehicles."""
