"""The search index, and the warm and cold tiers."""
