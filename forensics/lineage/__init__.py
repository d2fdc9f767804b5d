"""Follows the right value and the wrong one through the data flow.

Where the right one was last present tells who lost it. Where the wrong one first appears tells who made it.
"""
