"""Is the step's result about what was asked?"""
