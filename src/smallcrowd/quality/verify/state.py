"""What `verify` keeps between rounds: the promise, the consensus as it was at the start, and the verdicts so far."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Floats, Ids, InputError, Ints
from smallcrowd.io.write import atomic_path
from smallcrowd.models import DEFAULT
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.verify.error_rates import ErrorRates

FORMAT, VERSION = "smallcrowd verification", 2
"""An audit is played again from the state, so a change to how it chooses tasks needs a new version too."""
UNSEEN, SKIPPED, DISPUTED = -1, -2, -3
_DAMAGE = zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, KeyError, TypeError


@dataclass(frozen=True)
class Settings:
    target_accuracy: float
    confidence: float = 0.9
    seed: int = 0
    model: str = DEFAULT
    pooled: bool = False


@dataclass(frozen=True, eq=False)
class State:
    """Arrays are by task, in the alphabetical order of the ids, so that the order of a file's rows does not matter."""

    settings: Settings
    fingerprint: str
    """Of the input, which must not change."""
    classes: Ids
    label: Ints
    confidence: Floats
    """(task, measure) As `ErrorRates` takes it. The first is the label's probability."""
    verdict: Ints
    """A class, `UNSEEN`, `SKIPPED`, or `DISPUTED` where sheets disagree."""
    draw: int
    """Sets the random sample."""
    added: list[str] = field(default_factory=list)
    """The classes that the user has added for verdicts."""
    sheets: dict[str, Ints] = field(default_factory=dict)
    """What each sheet said when it was last given: its tasks, and its verdicts on them."""

    def with_sheet(self, name: str, task: Ints, given: Ints) -> "State":
        """A sheet may change a verdict that is its alone. One that differs from another sheet's puts it in dispute."""
        standing, verdict, earlier = self.verdict[task], self.verdict.copy(), self._said(name)
        # A sheet that is given again says nothing new. One that has lost tasks is another round's, under an old name.
        new = (earlier[task] != given) | np.delete(earlier != UNSEEN, task).any()
        firm = earlier[task] != standing
        for other in self.sheets.keys() - {name}:
            firm |= self._said(other)[task] == standing
        clash = firm & (standing >= 0) & (given != standing)
        verdict[task[new]] = np.select([~clash, given == SKIPPED], [given, standing], DISPUTED)[new]
        return replace(self, verdict=verdict, sheets=self.sheets | {name: np.array([task, given], dtype=np.int32)})

    def _said(self, sheet: str) -> Ints:
        said = np.full(len(self.verdict), UNSEEN, dtype=np.int32)
        np.put(said, *self.sheets.get(sheet, ([], [])))
        return said

    @property
    def final(self) -> Ints:
        return np.where(self.verdict >= 0, self.verdict, self.label)

    def audit(self) -> Audit:
        cases = [self.verdict == SKIPPED, self.verdict < 0, self.verdict == self.label]
        outcome = np.select(cases, [Outcome.SKIPPED, Outcome.UNSEEN, Outcome.RIGHT], Outcome.MENDED)
        promise = self.settings.target_accuracy, self.settings.confidence
        final = None if self.settings.pooled else self.final
        return Audit(ErrorRates.of(self.label, self.confidence), outcome, *promise, self.draw, final)

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "version": VERSION, "settings": asdict(self.settings), "sheets": [*self.sheets]}
        header |= {"fingerprint": self.fingerprint, "classes": self.classes.text}
        header |= {"draw": self.draw, "added": self.added}
        arrays: dict[str, Any] = {"label": self.label, "confidence": self.confidence, "verdict": self.verdict}
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, *self.sheets.values(), header=json.dumps(header).encode(), **arrays)

    @classmethod
    def load(cls, path: Path) -> "State":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if zipfile.ZipFile(file).testzip():
                    raise ValueError("a checksum is wrong")
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError(f"it is a {header['format']}")
                if header["version"] > VERSION:
                    raise InputError(f"{path}: the state is from a newer smallcrowd. Upgrade smallcrowd.")
                if header["version"] == 1:
                    header["settings"]["pooled"] = True
                    header |= {"draw": header["settings"]["seed"], "added": [], "sheets": []}
                stored: dict[str, Any] = {name: arrays[name] for name in ("label", "confidence", "verdict")}
                stored |= {name: header[name] for name in ("fingerprint", "draw", "added")}
                sheets = {name: arrays[f"arr_{place}"] for place, name in enumerate(header["sheets"])}
                return cls(Settings(**header["settings"]), classes=Ids(header["classes"]), sheets=sheets, **stored)
        except InputError:
            raise
        except (PermissionError, IsADirectoryError) as error:
            raise InputError(f"{path}: the state cannot be read ({error.strerror}).") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path}: this is no state file of verify, or it is damaged ({error}). Restore it. Or name a new one, "
                "with the same settings and all the sheets so far."
            ) from error
