"""What a request carried, and where an action's values appear in it."""
