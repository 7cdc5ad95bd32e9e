"""Does the command that ends `plan` earn its forecast? The tutorial's pilot, then 1,000 new simulated photos."""

import warnings

import polars as pl

import smallcrowd

PILOT, SEEDS = 907, 5


def trial(model, seed):
    crowd = smallcrowd.simulate("earthquake", tasks=PILOT + 1000, seed=seed)
    in_pilot, worker = pl.col("task").is_in(crowd.truth["task"][:PILOT].to_list()), pl.col("worker").cast(pl.String)
    experts = crowd.labels.filter(in_pilot, worker.str.starts_with("expert"))
    paid = crowd.labels.filter(worker.str.starts_with("paid"))
    settings = {"labels_per_task": (3, 9), "models": model, "stopping": False, "target_accuracy": 0.85}
    way = smallcrowd.plan(paid.filter(in_pilot), reference=experts, **settings).fixed_way
    turn = pl.int_range(pl.len()).over("task")
    labels = paid.filter(in_pilot | (turn < way.labels_per_task))

    def accuracy(result):
        both = crowd.truth[PILOT:].join(result, "task")
        return (both["label"] == both["label_right"]).mean()

    advised = smallcrowd.aggregate(labels, reference=experts, model=way.model)
    return way.labels_per_task, way.accuracy, accuracy(advised), accuracy(smallcrowd.aggregate(labels))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Model | Seed | Labels a task | Forecast | Its command | Plain `aggregate` |\n" + "| --- " * 6 + "|")
    for model in ("multinomial", "hierarchical"):
        for seed in range(SEEDS):
            n_labels, *shares = trial(model, seed)
            print(f"| {model} | {seed} | {n_labels} | " + " | ".join(f"{each:.3f}" for each in shares) + " |")
