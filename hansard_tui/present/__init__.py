"""Rows, sentences and safe text, shared by the app, the commands and the reports."""
