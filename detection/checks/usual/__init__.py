"""Is the step as its component usually is?"""
