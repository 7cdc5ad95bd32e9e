"""Finds or downloads a model's settings and weights. Its code and pickles are never fetched."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import huggingface_hub as hub

from smallcrowd.data import InputError
from smallcrowd.data.progress import remark

OPEN_CLIP = "open_clip_model.safetensors"
_WEIGHTS = ["model.safetensors", "model-*.safetensors", OPEN_CLIP]
_WANTED = [*_WEIGHTS, "*.json", "*.txt", "*.model"]
_NO_WEIGHTS = f"it has no model.safetensors or {OPEN_CLIP}. Other weights are not read, since they could run code."


def find(name: str) -> tuple[str, Path]:
    """The encoder's lasting name, and its folder."""
    if (folder := Path(name).expanduser()).is_dir():
        if not any(any(folder.glob(pattern)) for pattern in _WEIGHTS):
            raise InputError(_NO_WEIGHTS)
        total = hashlib.sha256()
        for path in sorted({path for pattern in (*_WANTED, "1_Pooling/*.json") for path in folder.glob(pattern)}):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return f"local@{total.hexdigest()[:16]}", folder
    model, _, revision = name.partition("@")
    # In a cache of our own, no other program moves a name to a newer revision, or leaves a part of a model.
    cache = hub.cached_assets_path("smallcrowd", "encoders", "hub")
    fetch = partial(hub.snapshot_download, model, revision=revision or None, cache_dir=cache, allow_patterns=_WANTED)
    with suppress(OSError, ValueError):
        return f"{model}@{(folder := Path(fetch(local_files_only=True))).name}", folder
    try:
        with hub.utils.disable_progress_bars():
            files = fetch(dry_run=True)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"it is no folder here, and the Hugging Face Hub did not supply it ({cause})") from error
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise InputError(_NO_WEIGHTS)
    size = sum(file.file_size for file in files if file.will_download)
    remark(f"Downloading {model} ({size / 1e6:,.0f} MB) from the Hugging Face Hub to {cache}. Later runs work offline.")
    return f"{model}@{files[0].commit_hash}", Path(fetch())
