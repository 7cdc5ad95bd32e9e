"""The names that people give their columns, in order of preference."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

_FULL_WIDTH = re.compile("[ -~\uff01-\uff5e\u3000]+")
_BLANKS = "\0\u200b\u200e\u200f\u2060\ufeff"


def plain_letters(text: str) -> str:
    """Without the differences that keyboards and operating systems make, and that nobody can see or means."""
    text = text.strip().strip(_BLANKS).strip()
    if text.isascii():
        return text
    text = re.sub("^\u2212(?=\\d)", "-", text)
    return unicodedata.normalize("NFKC" if _FULL_WIDTH.fullmatch(text) else "NFC", text)


@lru_cache(2**17)
def key(name: str) -> str:
    """A name without case, spaces or punctuation: `Worker ID` and `worker_id` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name).casefold())


@lru_cache(2**17)
def words(name: str) -> list[str]:
    """The parts of a heading such as `ann_species`, `annSpecies` or `photo 12`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _spellings(stems: str, endings: str) -> tuple[str, ...]:
    return tuple(word + ending for word in stems.split() for ending in endings.split(","))


THINGS = _spellings(
    "task item subject image img photo picture object record observation sample specimen document doc example "
    "instance unit case patient tweet file video clip audio question url",
    "id,ids,,name,no,number,url,path,s",
)
ROW_ID = ("id", "uid", "uuid", "key", "index", "no", "nr", "row", "rowid", "unnamed0")
"""These may number the rows and not the tasks, so they come after the names that cannot."""
CONTENT = ("text", "sentence")
TASK = ("task", *THINGS, "textid", "sentenceid", *ROW_ID, *CONTENT)

# A name comes before a number, because platforms give anonymous workers a name and no number.
WORKER = _spellings(
    "worker annotator rater user labeler labeller coder judge volunteer performer contributor observer reviewer "
    "participant respondent assessor grader identifier turker expert person",
    ",name,id,login,email,s",
)
# Beside a taxon, `class` is a rank and `category` tells of something else, such as an identification's standing.
LABEL = (
    *_spellings("label answer species taxon", ",name,s"),
    *("scientificname", "taxonscientificname", "commonname", "taxoncommonname"),
    *_spellings("class response annotation rating choice vote judgment judgement identification", ",name,s"),
    *_spellings("label species taxon", "id"),
    *_spellings("category classification decision diagnosis grade tag code value score", ",name,s"),
    *_spellings("class category", "id"),
)
TIME = _spellings(
    "time timestamp datetime created submitted submit finish finished labelled labeled date submission",
    ",at,on,time,utc",
)
GOLD = _spellings(
    "gold truth groundtruth goldstandard true correct golden gt actual expected", ",label,class,answer,species"
)
GROUP = _spellings("group crowd workergroup team role type kind category level", ",name,id")
SHARE = ("probability", "prob", "proba", "p", "share", "weight")
TALLY = ("n", "count", "counts", "freq", "frequency", "votes", "nvotes", "numvotes", "weight")
REMARKS = _spellings("note comment remark description confidence consensus majority total gain", ",s")
ROUND = _spellings(
    "round trial session repeat repetition replicate pass attempt occasion version wave", ",id,no,number"
)
CONTEXT = _spellings("batch split fold difficulty condition year", ",id,no,number")
SUMMARIES = frozenset(
    _spellings(
        "gold truth majority maj plurality consensus final adjudicated adjudication resolved reconciled aggregate "
        "aggregated agreement disagreement unanimous mean avg average median mode std stdev sd variance entropy kappa "
        "merged konsens mehrheit mittelwert consenso moyenne",
        ",s",
    )
)
"""Words in the heading of a column that was worked out from the labels."""
DERIVED = SUMMARIES | {*_spellings("agree agreed disagree match count total sum num diff percent pct", ",s"), "correct"}
"""With those that could also name a class, in a table of counts."""
NOT_WORKERS = frozenset(GOLD + TIME + REMARKS + TASK + CONTEXT + ("label", "class"))
ABOUT_A_LABEL = frozenset(
    (*REMARKS, "conf", "certainty", "probability", "prob", "time", "timestamp", "date", "duration", "seconds")
)
PEOPLE_STEMS = frozenset((*WORKER, "ann", "annot", "r", "w"))
WORKER_STEMS = PEOPLE_STEMS.union(LABEL) - {"class", "category"}

_ROLES = {
    name: role for role, names in enumerate((TASK, WORKER, LABEL, GOLD, GROUP, TIME, SHARE)) for name in reversed(names)
}


def roles(cells: list[str]) -> int:
    """How many different kinds of column these cells name."""
    return len({_ROLES[name] for name in map(key, cells) if name in _ROLES})


def is_derived(heading: str, telling: Collection[str] = DERIVED) -> bool:
    """Such as `final_label` or `count_fox`."""
    parts = words(heading)
    tally = parts[:1] in (["n"], ["number"]) and parts[-1].endswith("s") and parts[-1] in WORKER_STEMS
    return tally or (len(parts) <= 4 and any(word in telling for word in parts))
