"""Finishing a set of labels to a promised accuracy.

`audit` chooses the tasks and bounds the errors, by the order of doubt in `error_rates` and the sizes in `sizing`.
`state` is what lasts between rounds, `verifying` runs one round, and `result` tells of it.
"""
