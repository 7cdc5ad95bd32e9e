"""Background work, queued in the database so that a job is committed with the change that needs it.

Mark a function with `@job`, list its module in `verification.apps`, and `enqueue` it. A job runs at least
once: it is retried when it fails or its process dies, so it must be safe to repeat. Django's task packages do neither.
"""
