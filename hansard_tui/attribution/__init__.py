"""Who caused an action: the rules and their indexes. No I/O."""
