"""The full report of Appen, once CrowdFlower and Figure Eight: a row per judgment.

The platform's own columns start with `_`. `_golden` only marks a test question, whose answer is in `<question>_gold`.
"""

import re

from smallcrowd.io import names
from smallcrowd.io.columns import Aside
from smallcrowd.io.rows import Request, Rows, choose_question, likely_questions
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import TRUE, says

_OWN = re.compile(r"(unit|worker)?id|(created|started)at|golden|missed|tainted|channel|trust|country|region|city|ip")


def _own_columns(table: Table) -> dict[str, int]:
    """By key. A job may have an `id` of its own beside `_id`, and R turns `_id` into `X_id`."""
    marked = table.prefixed("_", "x_")
    if not marked:
        return {name: table.keys.index(name) for name in filter(_OWN.fullmatch, table.keys)}
    return {names.key(name): place for name, place in marked.items()}


def matches(table: Table, request: Request) -> bool:
    own = _own_columns(table)
    marked = table.prefixed("_", "x_") or own.keys() & {"tainted", "golden"}
    return bool(marked) and {"unitid", "workerid"} <= own.keys()


def read(table: Table, request: Request) -> Rows:
    own = _own_columns(table)
    if not {"unitid", "workerid"} <= own.keys():
        raise table.error(f"an Appen full report has _unit_id and _worker_id. The columns are {table.listing()}.")
    task, worker = request.place(table, "task", own["unitid"]), request.place(table, "worker", own["workerid"])
    columns = table.all_columns
    free = [at for at in columns if table.header[at] and at not in (*own.values(), task, worker)]
    free = [at for at in free if not table.keys[at].endswith(("gold", "goldreason"))]
    fields = {table.header[at]: request.exported(table, columns[at], "\n") for at in free}
    tested = {name: field for name, field in fields.items() if table.has(f"{names.key(name)}gold")}
    likely = tested or likely_questions(fields, columns[own["unitid"]])
    usual = [name for name in likely if names.key(name) in names.LABEL]
    wanted = request.answer or (usual[0] if len(usual) == 1 else None)
    question = choose_question(table, wanted, fields if wanted and match(wanted, fields) else likely)
    label, gold = fields[question].mark(says(columns, own.get("tainted"), *TRUE), Aside.TAINTED), None
    if question in tested:
        gold = request.exported(table, columns[table.keys.index(f"{names.key(question)}gold")], "\n")
        gold = gold.mark(~columns[own["golden"]].among(*TRUE), Aside.EMPTY) if "golden" in own else gold
    detail = f"question {question!r}, task {table.header[task]!r}"
    return Rows(columns[task], columns[worker], label, detail, read_times(table, own.get("createdat"), columns), gold)
