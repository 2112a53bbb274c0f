"""One query language, in a session and across a root."""
