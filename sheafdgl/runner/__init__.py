"""Doing the runs of a study: here, in worker processes or on Ray, and each only once."""
