"""Who caused an action: the eight rules, findings and their counts."""
