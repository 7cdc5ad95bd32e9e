"""The full report of Appen, once CrowdFlower and Figure Eight: a row per judgment.

The platform's own columns start with `_`. `_golden` only marks a test question, whose answer is in `<question>_gold`.
"""

from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, likely_questions, require
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import answers, is_true


def matches(table: Table, request: Request) -> bool:
    return {"_unit_id", "_worker_id"} <= {name.lower().removeprefix("x") for name in table.header}  # R adds the x.


def read(table: Table, request: Request) -> Rows:
    own = {name.lower().removeprefix("x"): place for place, name in enumerate(table.header)}
    own = {name: place for name, place in own.items() if name.startswith("_")}
    unit, worker = (
        (own["_unit_id"], own["_worker_id"])
        if matches(table, request)
        else require(table, "an Appen full report", "_unit_id", "_worker_id")
    )
    task = table.named(request.task, "--task") if request.task else unit
    worker = table.named(request.worker, "--worker") if request.worker else worker
    columns = table.all_columns

    def given(place: int) -> Column:
        column = request.without_resaved_gaps(table, columns[place])
        return answers(table, column.mark(column.where(lambda text: "\n" in text), Aside.MULTIPLE_ANSWERS))

    fields = {
        name: given(place)
        for place, name in enumerate(table.header)
        if name and place not in (*own.values(), task, worker) and not name.endswith(("_gold", "_gold_reason"))
    }
    tested = {name: field for name, field in fields.items() if f"{name}_gold" in table.header}
    likely = tested or likely_questions(fields, columns[unit])
    usual = [name for name in likely if names.key(name) in names.LABEL]
    wanted = request.answer or (usual[0] if len(usual) == 1 else None)
    question = choose_question(table, wanted, fields if wanted and match(wanted, fields) else likely)
    label = fields[question]
    if "_tainted" in own:
        label = label.mark(is_true(columns[own["_tainted"]]), Aside.TAINTED)
    gold = given(table.header.index(f"{question}_gold")) if question in tested else None
    if gold is not None and "_golden" in own:
        gold = gold.mark(~is_true(columns[own["_golden"]]), Aside.EMPTY)
    detail = f"question {question!r}, task {table.header[task]!r}"
    return Rows(columns[task], columns[worker], label, detail, read_times(table, own.get("_created_at"), columns), gold)
