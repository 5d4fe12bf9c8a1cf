"""A cache of the runs, summed by day, week and month, that keeps long reports quick."""
