"""The log on disk: event types, segments, tailing and objects."""
