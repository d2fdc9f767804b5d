"""Is what the step wrote supported by what it was given?"""
