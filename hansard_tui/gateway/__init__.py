"""The server behind `record`: it passes model calls on to their providers, and takes OTLP."""
