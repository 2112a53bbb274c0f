"""Hash chains, objects and digests: whether a log is as it was written."""
