"""Weighs content, threads and timing, to find the message behind each thing that the agent did."""
