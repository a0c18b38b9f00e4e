"""The cues that need no alignment, and so still see when the second camera has quite another view.

`histograms` measures a crop and `description` stores that. `statistics` says what is usual for one camera.
`cue` compares two crops' bands, and `colour_cue` their colours.
"""
