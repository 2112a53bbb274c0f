"""A root: the live board of its sessions."""
