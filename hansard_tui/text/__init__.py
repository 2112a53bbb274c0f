"""Matching and diffing text and JSON, with no knowledge of sessions."""
