"""What the workers who named a class said about it: how many, doing what."""

import re

import numpy as np

from smallcrowd.data import Array, Floats, Ints, some, sums, warn
from smallcrowd.data.ids import natural_key
from smallcrowd.data.sets import FollowUp

_COUNT = re.compile(r"([<>]?)=?\s*(\d{1,9})(?:\s*(?:\+|(?:-|\u2013|to)\s*\d+))?")


def summarise(question: FollowUp, row: Ints, n_rows: int) -> dict[str, Array]:
    """The columns for one question. `row` is each label's row of the result, or -1."""
    used = (row >= 0) & (question.reply >= 0)
    row, reply = row[used], question.reply[used]
    options = sorted({option for ticked in question.replies for option in ticked}, key=natural_key)
    numbers = [option for option in options if _COUNT.fullmatch(option)]
    if 2 * len(numbers) > len(options) and all(len(ticked) <= 1 for ticked in question.replies):
        return _count(question, numbers, row, reply, n_rows)
    if not options:
        return {}
    asked = np.bincount(row, minlength=n_rows)
    shares = np.full((len(options), n_rows), np.nan)
    for place, option in enumerate(options):
        ticks = np.array([option in ticked for ticked in question.replies])
        np.divide(sums(row, ticks[reply], n_rows), asked, where=asked > 0, out=shares[place])
    cells = shares.astype(object)
    cells[:, asked == 0] = None
    columns = {f"{question.name}_{option}": share for option, share in zip(options, cells, strict=True)}
    single = all(len(ticked) == 1 for ticked in question.replies)
    return {question.name: _usual(options, shares, single)} | columns


def _usual(options: list[str], shares: Floats, single: bool) -> Array:
    """The commonest option or, where several can be ticked, those that half or more did tick."""
    chosen = shares >= (shares.max(axis=0) if single else 0.5)
    patterns, pattern = np.unique(chosen.T, axis=0, return_inverse=True)
    texts = [";".join(np.array(options, dtype=object)[each]) or None for each in patterns]
    return np.array(texts, dtype=object)[pattern]


def _count(question: FollowUp, numbers: list[str], row: Ints, reply: Ints, n_rows: int) -> dict[str, Array]:
    """The median and the range are among the answers given, so that a bin stays a bin. A tie goes upwards."""
    names = _with_signs(numbers)
    if changed := [f"{old} as {new}" for old, new in names.items() if old != new]:
        warn(f"In {question.name}, the export has lost the signs of its bins. Read {', '.join(changed)}.")
    if words := sorted({option for ticked in question.replies for option in ticked} - set(numbers)):
        warn(f"In {question.name}, {some(words)} is no count, and is left out of the median and the range.")
    scale = sorted(numbers, key=lambda option: _lowest(names[option]))
    by_reply = [scale.index(ticked[0]) if ticked and ticked[0] in names else -1 for ticked in question.replies]
    rank = np.array(by_reply)[reply]
    row, rank = row[rank >= 0], rank[rank >= 0]
    ranks = np.append(rank[np.lexsort((rank, row))], -1)
    size = np.bincount(row, minlength=n_rows)
    start = np.cumsum(size) - size
    whole = all(map(str.isdecimal, names.values()))
    values = np.array([*(int(option) if whole else names[option] for option in scale), None], dtype=object)
    places = {"": start + size // 2, "_min": start, "_max": start + size - 1}
    return {question.name + end: values[ranks[np.where(size > 0, place, -1)]] for end, place in places.items()}


def _lowest(count: str) -> float:
    found = _COUNT.fullmatch(count)
    assert found is not None
    return int(found[2]) + {"<": -0.5, "": 0, ">": 0.5}[found[1]]


def _with_signs(numbers: list[str]) -> dict[str, str]:
    """Zooniverse keeps only the digits of an option, so that `11-50` and `51+` arrive as `1150` and `51`.

    Two digits such as `35` are a bin only if it fits beside another option, and is not among larger plain counts.
    """
    whole = {each: int(each) for each in numbers if each.isdecimal()}
    cuts = ((each, int(each[:at]), int(each[at:])) for each in whole for at in range(1, len(each)) if each[at] != "0")
    bins = {each: (low, high) for each, low, high in cuts if low < high <= 10 * low}
    spans, long = {each: (n, n) for each, n in whole.items()} | bins, [each for each in bins if len(each) > 2]
    for each in sorted(bins.keys() - long):
        (low, high), others = bins[each], [span for name, span in spans.items() if name != each]
        beside = any(end + 1 == low or start in (high, high + 1) for start, end in others)
        last = long or max(spans.values())[0] <= max(end for _, end in bins.values()) + 1
        if not (beside and last) or any(start < high and end >= low + (start < end) for start, end in others):
            del bins[each]
    names = dict(zip(numbers, numbers, strict=True)) | {each: f"{low}-{high}" for each, (low, high) in bins.items()}
    top = max((high for _, high in bins.values()), default=-2)
    return names | {each: f"{each}+" for each, n in whole.items() if each not in bins and n in (top, top + 1)}
