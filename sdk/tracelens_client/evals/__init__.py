"""Runs a dataset's cases in this process, and replays a trace to prove its cause."""
