"""Live decisions in a database: projects, tasks, labels, gold, the audit and refitting. It knows nothing of photos.

Tasks, workers and classes are named by text keys. Each change of state is one function and one transaction, which
locks the project's row, so it can be called from any thread or process, or inside a larger `base.database.writing`.
Bad input raises `InputError` (or `base.errors.NotFound`, `Conflict`) and changes nothing. `by` names who acted.
Whether they may is for the caller to check. All deciding is `smallcrowd.stopping`'s.

projects   create_project(slug, classes= | rule=, **fields of settings.Settings), change_settings, add_classes
tasks      add_tasks, read_states(project, keys), states_of(project, queryset), pause_task,
           suspend_owner, delete_tasks
labels     add_label, add_labels (all or nothing, safe to repeat), replace_label, withdraw_label, withdraw_worker
machine    add_predictions, add_priors, and for a machine that the project learns, use_encoder and add_embeddings
discounts  discount_worker, which can be undone, and effect_of_discounting
gold       give_verdict, confirm_verdict, withdraw_verdict, reopen_task, reopen_doubted, query_task, expert_queue
drift      watch, which verdicts call; latest_drift, doubted_tasks
leases     lease_next(project, worker), skip_task, note_seen, was_offered
past       import_past: labels and gold from before, to start warm
refitting  refit, and request_preview for other settings; `store.request_refit` queues a refit
figures    figures(project): all that the dashboard plots
snapshots  such summaries, kept for the pages of a large site
events     record_event for the log, and signals for the layers above

Most return a `state.State`, which holds two things. The rule's decision on all of the task's labels is `status`,
`label`, `probability`, `n_labels` and `reason`, exactly as `decide` gives it; `state.outcome` is the same with gold
put first. What to do next is `wants_labels`, `wants_expert` and `answer`. These differ from the decision for a task
in the audit, which goes on to a full crowd and to an expert whatever the rule says, and while the rule accepts
nothing. `stop_status` and `stop_label` are where the rule first stopped, or would have.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
