"""The screen of one session, and the objects that it owns."""
