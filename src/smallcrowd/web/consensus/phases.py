"""The phases of a task's life, and every move between them.

The phase is stored, and no move leads back from a verdict to the rule. So later settings cannot undo what is finished.
"""

from enum import Enum, StrEnum, auto


class Phase(StrEnum):
    ASKING = auto()
    """With the crowd."""
    CHECKING = auto()
    """With the crowd and the experts at once: in the audit, or while the rule accepts nothing."""
    REFERRED = auto()
    """With the experts."""
    ACCEPTED = auto()
    """The rule's label is its answer."""
    REOPENED = auto()
    """Its answer was taken back, and only an expert can give another."""
    FILLING = auto()
    """It has a verdict, and the audit waits for the rest of its crowd."""
    JUDGED = auto()
    """It has a verdict, and its crowd is over for good."""


class Move(Enum):
    """The first four follow from the rule's decision. The last two are people's acts."""

    ASK = auto()
    CHECK = auto()
    STOP = auto()
    ACCEPT = auto()
    VERDICT = auto()
    REOPEN = auto()


_BY_THE_RULE = {
    Move.ASK: Phase.ASKING,
    Move.CHECK: Phase.CHECKING,
    Move.STOP: Phase.REFERRED,
    Move.ACCEPT: Phase.ACCEPTED,
}
MOVES: dict[str, dict[Move, Phase]] = {
    Phase.ASKING: {**_BY_THE_RULE, Move.VERDICT: Phase.FILLING, Move.REOPEN: Phase.REOPENED},
    Phase.CHECKING: {**_BY_THE_RULE, Move.VERDICT: Phase.FILLING, Move.REOPEN: Phase.REOPENED},
    Phase.REFERRED: {**_BY_THE_RULE, Move.VERDICT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.ACCEPTED: {**_BY_THE_RULE, Move.VERDICT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.REOPENED: {Move.VERDICT: Phase.JUDGED},
    Phase.FILLING: {Move.STOP: Phase.JUDGED, Move.ACCEPT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.JUDGED: {Move.REOPEN: Phase.REOPENED},
}
"""A move that is not listed leaves the phase as it is."""

WITH_CROWD = frozenset((Phase.ASKING, Phase.CHECKING, Phase.FILLING))
WITH_EXPERTS = frozenset((Phase.CHECKING, Phase.REFERRED, Phase.REOPENED))
OUT_OF_THE_RULES_HANDS = frozenset((Phase.REOPENED, Phase.FILLING, Phase.JUDGED))
