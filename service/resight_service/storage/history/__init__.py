"""The history: a row for each report, from which the statistics are made.

A report is *kept* while Redis has its record. When it expires, its row goes to the archive in Redis. With a
blob store, the rows are also written to Parquet files, and the archive's rows then leave Redis. So a file
holds the only copy of an expired report's row, and a spare copy of a kept one's.

Each change in Redis *marks* its camera and hour. An hour with no mark is read from its file. One with a mark
is the file's expired rows together with all that Redis has.
"""
