"""From the answer that a platform sends to a class of the project."""

from collections.abc import Mapping

from smallcrowd.data import InputError, as_text, fold
from smallcrowd.data.sets import members_of_set
from smallcrowd.web.consensus import Project, class_namer


class Naming:
    """As when an export is read, case and spacing do not matter, and all renames apply at once."""

    def __init__(self, project: Project, renames: Mapping[str, str | None]) -> None:
        self._project, self._find, self.multiple = project, class_namer(project), project.multiple
        self._renames = {fold(answer): name for answer, name in renames.items()}

    def class_from_caesar(self, answer: str) -> str | None:
        # Where the classes are 1 to 5, the index 1 means the class 2, and would pass for the class 1 in silence.
        classes = self._project.plain_classes
        index = any(each.isdecimal() and fold(each) not in self._renames for each in self._named(answer))
        if index and set(classes) != {str(place) for place in range(len(classes))}:
            raise InputError(f"{answer} is an answer's index, and has no class yet.")
        return self.class_of(answer)

    def class_in_export(self, answer: str) -> str | None:
        """An export has each answer's text, so a number there is no index, and the indexes' renames do not apply."""
        renames = {old: new for old, new in self._renames.items() if not old.isdecimal()}
        return Naming(self._project, renames).class_of(answer)

    def knows_from_caesar(self, answer: str) -> bool:
        try:
            self.class_from_caesar(answer)
        except InputError:
            return False
        return True

    def class_of(self, answer: object) -> str | None:
        """None for an answer that the project leaves out."""
        names = [self._renames.get(fold(each), each) for each in self._named(as_text(answer))]
        kept = [name for name in names if name is not None]
        try:
            return self._find(";".join(kept)) if kept else None
        except InputError as error:
            raise InputError(
                f"{error} Run `smallcrowd project set` with --rename, --ignore-label or --add-class."
            ) from None

    def _named(self, answer: str) -> list[str]:
        return (self.multiple and fold(answer) not in self._renames and members_of_set(answer)) or [answer]
