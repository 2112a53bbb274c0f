"""The prompts, settings and tools that calls ran under, and how they differ."""
