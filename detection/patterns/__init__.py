"""Learns how each component's output follows from its input, and notices a run in which it does not.

`facts` says what is true of one run, `window` remembers that for the latest sound runs, and the `broken_pattern` check
reports what held in all the comparable ones and fails now.
"""
