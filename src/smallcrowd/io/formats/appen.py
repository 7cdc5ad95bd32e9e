"""The full report of Appen, once CrowdFlower and Figure Eight: a row per judgment.

The platform's own columns start with `_`. `_golden` only marks a test question, whose answer is in `<question>_gold`.
"""

from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, likely_questions
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import is_true

_OWN = [
    "unitid",
    "createdat",
    "golden",
    "id",
    "missed",
    "startedat",
    "tainted",
    "channel",
    "trust",
    "workerid",
    "country",
    "region",
    "city",
    "ip",
]


def _own_columns(table: Table) -> dict[str, int]:
    """By key. A job may have an `id` of its own beside `_id`, and R turns `_id` into `X_id`."""
    marked = table.prefixed("_", "x_")
    if not marked:
        return {name: table.keys.index(name) for name in _OWN if name in table.keys}
    return {names.key(name): place for name, place in marked.items()}


def matches(table: Table, request: Request) -> bool:
    own = _own_columns(table)
    return {"unitid", "workerid"} <= own.keys() and bool(
        table.prefixed("_", "x_") or own.keys() & {"tainted", "golden"}
    )


def read(table: Table, request: Request) -> Rows:
    own = _own_columns(table)
    if not {"unitid", "workerid"} <= own.keys():
        raise table.error(f"an Appen full report has _unit_id and _worker_id. The columns are {table.listing()}.")
    unit, worker = own["unitid"], own["workerid"]
    task = table.named(request.task, "--task") if request.task else unit
    worker = table.named(request.worker, "--worker") if request.worker else worker
    columns = table.all_columns

    def given(place: int) -> Column:
        column = request.without_resaved_gaps(table, columns[place])
        return request.answers(table, column, "\n")

    fields = {
        name: given(place)
        for place, name in enumerate(table.header)
        if name
        and place not in (*own.values(), task, worker)
        and not table.keys[place].endswith(("gold", "goldreason"))
    }
    tested = {name: field for name, field in fields.items() if table.has(f"{names.key(name)}gold")}
    likely = tested or likely_questions(fields, columns[unit])
    usual = [name for name in likely if names.key(name) in names.LABEL]
    wanted = request.answer or (usual[0] if len(usual) == 1 else None)
    question = choose_question(table, wanted, fields if wanted and match(wanted, fields) else likely)
    label = fields[question]
    if "tainted" in own:
        label = label.mark(is_true(columns[own["tainted"]]), Aside.TAINTED)
    gold = given(table.keys.index(f"{names.key(question)}gold")) if question in tested else None
    if gold is not None and "golden" in own:
        gold = gold.mark(~is_true(columns[own["golden"]]), Aside.EMPTY)
    detail = f"question {question!r}, task {table.header[task]!r}"
    return Rows(columns[task], columns[worker], label, detail, read_times(table, own.get("createdat"), columns), gold)
