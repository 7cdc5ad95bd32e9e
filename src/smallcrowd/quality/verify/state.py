"""What `verify` keeps between rounds: the promise, the consensus as it was at the start, and the verdicts so far."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.io.columns import Column
from smallcrowd.io.write import atomic_path
from smallcrowd.models.registry import DEFAULT
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.verify.error_rates import ErrorRates

FORMAT, VERSION = "smallcrowd verification", 1
"""An audit is played again from the state, so a change to how it chooses tasks needs a new version too."""
UNSEEN, SKIPPED = -1, -2


@dataclass(frozen=True)
class Settings:
    target_accuracy: float
    confidence: float = 0.9
    seed: int = 0
    model: str = DEFAULT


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
    """A class, `UNSEEN` or `SKIPPED`."""

    def with_verdicts(self, task: Ints, given: Column) -> "State":
        """An empty one is skipped. A task's new verdict replaces its old one."""
        known, verdict = self.classes.union(given.ids, loosely=True), self.verdict.copy()
        verdict[task] = given.spread(known.find(given.ids, loosely=True), SKIPPED)
        return replace(self, classes=known, verdict=verdict)

    def audit(self) -> Audit:
        cases = [self.verdict == UNSEEN, self.verdict == SKIPPED, self.verdict == self.label]
        outcome = np.select(cases, [Outcome.UNSEEN, Outcome.SKIPPED, Outcome.RIGHT], Outcome.MENDED)
        promise = self.settings.target_accuracy, self.settings.confidence
        return Audit(ErrorRates.of(self.label, self.confidence), outcome, *promise, self.settings.seed)

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "version": VERSION, "settings": asdict(self.settings)}
        text = json.dumps(header | {"fingerprint": self.fingerprint, "classes": self.classes.text})
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, header=text.encode(), label=self.label, confidence=self.confidence, verdict=self.verdict)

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
                stored = {name: arrays[name] for name in ("label", "confidence", "verdict")}
                return cls(Settings(**header["settings"]), header["fingerprint"], Ids(header["classes"]), **stored)
        except InputError:
            raise
        except (PermissionError, IsADirectoryError) as error:
            raise InputError(f"{path}: the state cannot be read ({error.strerror}).") from error
        except (
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            EOFError,
            OSError,
            RuntimeError,
            KeyError,
            TypeError,
        ) as error:
            raise InputError(
                f"{path}: this is no state file of verify, or it is damaged ({error}). Restore it. Or name a new one, "
                "with the same settings and all verdicts so far, and the work goes on where it was."
            ) from error
