"""Model calls and records in; people's messages, turns, actions, results and replies out."""
