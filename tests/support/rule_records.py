"""What a rule says about a table of labels, as plain data. The fixtures hold this as each release gave it."""

from smallcrowd import decide, trace_decisions

WORKERS = ("w01", "w02", "new expert", "stranger", None)


def record(rule, labels):
    tasks, live = {"fresh": rule.start()}, []
    for name, rows in list(labels.groupby("task", sort=False))[:12]:
        task, open_task = rule.start(), rule.start()
        steps = [task.add(worker, label) for worker, label in zip(rows.worker, rows.label, strict=True)]
        live.append(
            {
                "steps": [[step.status, step.label, step.probability, step.usable, step.cause] for step in steps],
                "probabilities": list(task.probabilities.values()),
            }
        )
        open_task.add(rows.worker.iloc[0], rows.label.iloc[0])
        tasks[name] = open_task
    return {
        "describe": rule.describe(),
        "certified": rule.certified,
        "policy": rule.policy,
        "early": decide(labels, rule, stop_early=True).to_dict("list"),
        "late": decide(labels, rule).to_dict("list"),
        "trace": trace_decisions(labels, rule)[["label", "probability"]].to_dict("list"),
        "live": live,
        "rank": [dict(rule.rank(worker, tasks)) for worker in WORKERS],
    }
