"""Finds secrets in text, by their shape, by what introduces them, or by the name beside them."""
