"""Turning pair scores into one-to-one decisions. A decision is a pure function of the scores near it.

`claims` turns one report's pair scores into odds on its best candidates. `assignment` settles the claims of
rival reports, and gives each report its decision. `revision` runs both steps, either on all pairs at once or
on new pairs as they join the stored ones.
"""
