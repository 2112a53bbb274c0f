"""Sessions that are worked out from model calls alone, for `record` and for `capture(client, path=...)`."""
