"""Follows every session of a root without a screen: for the board, and for alerts."""
