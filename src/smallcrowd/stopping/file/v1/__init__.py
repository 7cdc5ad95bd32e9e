"""Version 1 of the rule file, with the scoring of the default model that wrote it.

This code is frozen, constants included: a stored rule must decide the same whatever the default model becomes.
"""
