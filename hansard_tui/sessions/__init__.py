"""A log's merged events, their indexes and views; following a log, without a screen."""
