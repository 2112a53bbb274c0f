"""The screens that send a recorded model call again: once, or in an experiment."""
