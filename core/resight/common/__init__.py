"""What every other folder may use: reports, errors, times, directions, progress and the process pool."""
