"""Models by name."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from smallcrowd.data import InputError, suggest
from smallcrowd.models.built_in import BUILT_IN
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.ordinal import Ordinal

MODELS: dict[str, type[Estimator]] = {
    name: resolve_name(f"smallcrowd.models.{place}") for name, place in BUILT_IN.items()
}
STORED = MODELS | {Ordinal.name: Ordinal}
"""The models that a file can name."""
DEFAULT = "hierarchical"


def make_model(model: str | Estimator, **settings: Any) -> Estimator:
    """A model from its name, or from `file.py:Class` or `package.module:Class`. Settings of None are left alone."""
    if isinstance(model, str):
        model = (MODELS.get(model.strip().lower().replace("_", "-")) or _load(model))()
    if not isinstance(model, Estimator):
        raise InputError(f"The model must be a name or an instance, such as DawidSkene(), not {model!r}.")
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def _load(name: str) -> type[Estimator]:
    place, _, class_name = name.rpartition(":")
    if not place:
        raise InputError(
            f"There is no model {name!r}.{suggest(name, MODELS)} "
            f"Choose {', '.join(MODELS)}, or your own as file.py:Class."
        )
    model = getattr(_import(place), class_name, None)
    if not (isinstance(model, type) and issubclass(model, Estimator)):
        raise InputError(f"{place} has no subclass of smallcrowd.Model named {class_name!r}.")
    if inspect.isabstract(model):
        raise InputError(f"{class_name} lacks the methods {', '.join(sorted(model.__abstractmethods__))}.")
    return model


def _import(place: str) -> ModuleType:
    if not place.endswith(".py"):
        try:
            return importlib.import_module(place)
        except (ModuleNotFoundError, TypeError) as error:
            raise InputError(f"{place} cannot be imported ({error}). Name a file as file.py:Class.") from error
    spec = importlib.util.spec_from_file_location(f"smallcrowd_model_{Path(place).stem}", place)
    if not Path(place).is_file() or spec is None or spec.loader is None:
        raise InputError(f"{place}: there is no such file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
