"""Finds, by sending a request again with parts taken out, what in it makes the model act."""
