"""What a path names; the warm and cold tiers; retention."""
