"""Collections: projects with a fixed list of tasks, which helpers label and experts then certify by `verify`'s method.

No rule decides their tasks. `planning` says which ones the crowd is asked about, and `checking` which ones the experts.
"""
