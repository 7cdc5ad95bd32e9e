"""The shapes of requests and answers."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainValidator, WithJsonSchema
from typing_extensions import TypedDict

from smallcrowd.data import as_text
from smallcrowd.data.sets import set_name
from smallcrowd.web.api.wire import BATCH
from smallcrowd.web.consensus import KEY_LENGTH, State

Status = Literal["accepted", "ask", "expert"]


def _key(value: object) -> str:
    """As in a file, `7` and `"7"` are one id, and spaces around it are no part of it."""
    if isinstance(value, str):
        return value.strip()
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return as_text(value)
    raise ValueError("Give text or a whole number")


def _class(value: object) -> str:
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return set_name(map(_class, value))
    if isinstance(value, bool | float):
        return as_text(value).lower()
    return _key(value)


_TEXT = {"type": "string", "minLength": 1, "maxLength": KEY_LENGTH}
Key = Annotated[str, PlainValidator(_key), WithJsonSchema({"anyOf": [_TEXT, {"type": "integer"}]})]
_ONE = [_TEXT, {"type": "number"}, {"type": "boolean"}]
Class = Annotated[
    str, PlainValidator(_class), WithJsonSchema({"anyOf": [*_ONE, {"type": "array", "items": {"anyOf": _ONE}}]})
]


class Label(TypedDict):
    task: Annotated[Key, Field(examples=["photo-17"])]
    worker: Annotated[Key, Field(examples=["worker-3"])]
    label: Annotated[Class, Field(examples=["cat"])]


class Verdict(BaseModel):
    label: Class = Field(examples=["cat"])


class Asker(BaseModel):
    worker: Key = Field(examples=["worker-3"])


class NewTask(BaseModel):
    task: Key = Field(examples=["photo-17"])
    prior: dict[str, int | float | str | None] = Field({}, description="By class or feature, if the rule needs one.")
    embedding: list[Annotated[float, Field(ge=-1e15, le=1e15)]] = Field(
        [], max_length=10_000, description="From one encoder."
    )


class Prediction(BaseModel):
    task: Key = Field(examples=["photo-17"])
    probabilities: dict[
        Annotated[str, Field(min_length=1, max_length=KEY_LENGTH)], Annotated[float, Field(ge=0, le=1, strict=True)]
    ] = Field(min_length=1, examples=[{"cat": 0.9, "dog": 0.1}])


class Extract(BaseModel):
    """One extractor's reading of one classification. Caesar's other fields are ignored."""

    subject_id: Key = Field(examples=[4581])
    classification_id: Key = Field(examples=[90210])
    classification_at: datetime | None = None
    user_id: Key | None = Field(None, examples=[1001])
    extractor_key: str | None = Field(None, examples=["species"])
    data: Any = Field(None, examples=[{"0": 1}])


class Running(BaseModel):
    extracts: Annotated[list[Extract], BATCH]


class Decision(BaseModel):
    """The first six fields are those of `smallcrowd decide`, unless there is gold. Act on the next three."""

    task: str
    status: Status
    label: str | None = Field(description="The most likely class so far, whatever the status.")
    probability: float
    n_labels: int
    reason: str
    wants_labels: bool = Field(description="Ask another worker. True for an audited task until its crowd is full.")
    wants_expert: bool = Field(description="Get an expert's verdict, and put it as gold.")
    answer: str | None = Field(description="The class to use: gold, or else an accepted label outside the audit.")
    gold: str | None
    rule_version: int = Field(description="The rule that decided. It starts at 1 and grows with each refit.")


def decision_of(state: State) -> dict[str, Any]:
    """A plain mapping, since a batch has thousands."""
    outcome = state.outcome
    return {
        "task": state.key,
        "status": outcome.status,
        "label": outcome.label,
        "probability": outcome.probability,
        "n_labels": outcome.n_labels,
        "reason": outcome.reason,
        "wants_labels": bool(state.wants_labels),
        "wants_expert": state.wants_expert,
        "answer": state.answer,
        "gold": state.gold,
        "rule_version": state.rule_version,
    }


class Page(BaseModel):
    items: list[Decision]
    next: str | None = Field(description="The address of the next page, if there is one.")


class Lease(BaseModel):
    task: str | None = Field(description="Null when no task needs this worker just now.")


class Drift(BaseModel):
    began_at: datetime = Field(description="When accuracy most likely fell.")
    noticed_at: datetime
    ended_at: datetime | None = Field(description="When a rule was certified again. Until then nothing is accepted.")
    finding: str
    doubted: int = Field(description="The answers that `GET tasks?doubted=true` lists, and `POST reopen` reopens.")


class Reopened(BaseModel):
    reopened: int


class Summary(BaseModel):
    slug: str
    classes: list[str]
    multiple: bool = Field(description="Whether a label, gold or a decision may name several classes, as `a;b`.")
    parents: dict[str, str] = Field(description="The group of each class. A label may name a group, but gold may not.")
    min_labels: int
    max_labels: int
    target_accuracy: float | None = Field(description="The promise about accepted tasks.")
    overall_accuracy: float | None = Field(description="Or the promise about all tasks, experts counted as right.")
    per_class: bool
    pooled: bool = Field(description="Whether refits count every task, even where one class dominates.")
    dominant_class: str | None = Field(description="Tasks of this class that are given it do not count just now.")
    counting: str = Field(description="Where one class dominates, what the promise and the audit count, in words.")
    audit_share: float
    rule_version: int
    certified: bool = Field(description="Whether held-out gold vouches for the target accuracy.")
    finished: bool = Field(description="Whether a collection's labels are certified, so that it wants nothing more.")
    gold_needed: int | None = Field(description="Roughly how many more audited tasks would certify the target.")
    tasks: int
    labels: int
    answered: int
    with_crowd: int
    with_experts: int
    audit_checked: int = Field(description="Audited tasks that the promise covers, and that have gold.")
    audit_right: int = Field(description="Of those, how many had the right label.")
    recent_checked: int = Field(description="The same for the latest of them.")
    recent_right: int
    drift: Drift | None = Field(description="The latest time that the audit showed the promise broken.")


class Flags(BaseModel):
    retire: Literal[0, 1] = Field(description="The subject has its answer.")
    expert: Literal[0, 1] = Field(description="The crowd has done what it can, and an expert must decide.")
    label: str | None
    probability: float
    n_labels: int
    would_retire: Literal[0, 1] = Field(0, description="In shadow mode only, where `retire` is always 0.")
    would_expert: Literal[0, 1] = Field(0, description="In shadow mode only, where `expert` is always 0.")


class Problem(BaseModel):
    detail: str = Field(description="The cause, and what to try.")
