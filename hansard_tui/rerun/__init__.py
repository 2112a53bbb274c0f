"""Captured model calls, sent again and compared with what was recorded. Nothing here runs a tool or writes to a log."""
