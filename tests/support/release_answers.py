"""What stored rules, models and `verify` states answer, as plain data, and how that is compared with a record of it.

Only documented names are used, so that this runs alike on every release. A `crowd` is a folder of simulated inputs.
"""

import pandas as pd
import pytest

import smallcrowd

FORECAST = ("n_gold", "accepted", "expert", "labels_per_task", "accuracy", "low", "high", "overall", "overall_low")


def differences(then, now, path="", within=1e-6):
    """Where `now` lacks or has changed something of `then`. It may have more keys, but no more rows."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            place = f"{path}/{key}"
            yield from differences(value, now[key], place, within) if key in now else [f"{place} is lost"]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{place}]", within)
    elif now != (pytest.approx(then, abs=within) if isinstance(then, float) else then):
        yield f"{path} was {then!r:.200}, and is {now!r:.200}"


def table(crowd, name):
    return pd.read_csv(crowd / f"{name}.csv")


def plain(frame):
    """By column, less the reasons, whose wording may change."""
    frame = frame.drop(columns="reason", errors="ignore")
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def machines(crowd, case, prefix=""):
    """The arguments that give a case's predictions and embeddings."""
    given = {"predictions": [crowd / f"{prefix}{name}.csv" for name in case.get("predictions", [])]}
    given["embeddings"] = crowd / f"{prefix}embeddings.csv" if case.get("embeddings") else None
    return {name: value for name, value in given.items() if value}


def started(rule, crowd, case, task):
    said = [table(crowd, name).set_index("task").loc[task].to_dict() for name in case.get("predictions", [])]
    numbers = table(crowd, "embeddings").set_index("task").loc[task].tolist() if case.get("embeddings") else None
    return rule.start(prediction=said if len(said) > 1 else next(iter(said), None), embedding=numbers)


def rule_answers(rule, crowd, case):
    labels, given, live, waiting = table(crowd, "new"), machines(crowd, case, "new-"), [], {}
    for name, rows in list(labels.groupby("task", sort=False))[:12]:
        task, waiting[name] = started(rule, crowd, case, name), started(rule, crowd, case, name)
        steps = [task.decision, *map(task.add, rows.worker, rows.label)]
        steps = [[step.status, step.label, step.probability, step.usable, step.cause] for step in steps]
        live.append({"steps": steps, "probabilities": {str(key): value for key, value in task.probabilities.items()}})
        waiting[name].add(rows.worker.iloc[0], rows.label.iloc[0])
    return {
        "classes": list(rule.classes),
        "machines": list(rule.machines),
        "policy": rule.policy,
        "promise": [rule.certified, rule.target_accuracy, rule.overall_accuracy, rule.per_class],
        "certificate": rule.describe().splitlines()[0] if rule.certified else None,
        "forecast": rule.forecast and {name: getattr(rule.forecast, name) for name in FORECAST},
        "all labels": plain(smallcrowd.decide(labels, rule, proba=True, **given)),
        "stop early": plain(smallcrowd.decide(labels, rule, stop_early=True, **given)),
        "trace": plain(smallcrowd.trace_decisions(labels, rule, **given)[["label", "probability"]]),
        "live": live,
        "rank": [dict(rule.rank(worker, waiting)) for worker in (labels.worker.iloc[-1], "unheard of", None)],
    }


def model_answers(model, crowd, case):
    labels, sides = table(crowd, "new"), {side: crowd / f"{side}.csv" for side in case.get("sides", [])}
    shares = model.predict_proba(labels, **sides)
    few = len(model.classes_) < 30
    return {
        "model": type(model).__name__,
        "classes": model.classes_.tolist(),
        "labels": model.predict(labels, **sides).to_dict(),
        "probabilities": {task: {str(key): value for key, value in row.items()} for task, row in shares.iterrows()},
        "prevalence": model.prevalence_.tolist(),
        "skills": plain(model.skills_.reset_index()),
        "confusion": few and [model.confusion().tolist(), model.confusion(table(crowd, "past").worker[0]).tolist()],
    }


def verify_round(state, crowd, case, verdicts=None, **settings):
    labels = None if case.get("no labels") else table(crowd, "past")
    given = machines(crowd, case) | ({"taxonomy": crowd / "taxonomy.csv"} if case.get("taxonomy") else {})
    return smallcrowd.verify(labels, verdicts, state=state, **given, **settings)


def true_verdicts(result, crowd):
    asked = pd.DataFrame({"task": list(result.sheet()["task"])})
    return asked.merge(table(crowd, "truth")).rename(columns={"label": "verdict"})


def verify_answers(state, crowd, case):
    """Every further round, with the simulation's truth for the expert. It changes the state."""
    rounds, result = [], verify_round(state, crowd, case)
    for _ in range(12):
        verdicts = true_verdicts(result, crowd)
        standing = [result.certified, result.accuracy, result.n_checked, result.n_mended, result.n_skipped]
        rounds.append({"standing": standing, "asked": verdicts.task.tolist()})
        if result.certified:
            break
        result = verify_round(state, crowd, case, verdicts)
    final = {name: list(result.table()[name]) for name in ("task", "label", "probability", "source")}
    return {"rounds": rounds, "final": final, "sample": list(result.random_sample()["task"])}
