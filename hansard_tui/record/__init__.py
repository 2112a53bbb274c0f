"""The recorder: writes sessions, and captures model calls."""
