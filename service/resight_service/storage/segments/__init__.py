"""Segments: blobs that each hold the crops, pair scores and signatures of several hundred reports.

A value that moves to a segment leaves a *pointer* in its place in Redis. Deleting or expiring the pointer
hides the value at once. Its bytes go when the segment is packed again, or deleted.
"""
