"""Finds or downloads a model, and runs it, on a GPU where there is one. Its own code and pickles are never used."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import numpy as np
import torch
import transformers
from PIL import Image

from smallcrowd.data import Floats, InputError, some
from smallcrowd.data.compiled import thread_count
from smallcrowd.data.progress import remark
from smallcrowd.encoders import Encoder, Kind

OPEN_CLIP = "open_clip_model.safetensors"
_WEIGHTS = ["model.safetensors", "model-*.safetensors", OPEN_CLIP]
_WANTED = [*_WEIGHTS, "*.json", "*.txt", "*.model"]
_NO_WEIGHTS = f"it has no model.safetensors or {OPEN_CLIP}. Other weights are not read, since they could run code."
_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_MOST_TOKENS = 512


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


def load(name: str, folder: Path, kind: Kind) -> Encoder:
    torch.set_num_threads(min(torch.get_num_threads(), thread_count()))
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    forward, side = _for_pictures(folder, device) if kind == "picture" else (_for_texts(folder, device), 0)

    def encode(items: Sequence[Any]) -> Floats:
        with torch.inference_mode():
            return np.asarray(forward(items).flatten(1).cpu().numpy(), dtype=np.float32)

    return Encoder(name, encode, encode([Image.new("RGB", (1, 1)) if kind == "picture" else "a"]).size, side)


def _for_pictures(folder: Path, device: Any) -> tuple[Callable[..., Any], int]:
    if (folder / OPEN_CLIP).is_file():
        import open_clip

        model = open_clip.create_model(f"local-dir:{folder}", device=device, load_weights=False).eval()
        open_clip.load_checkpoint(model, str(folder / OPEN_CLIP))
        run, (size, mean, std) = model.encode_image, map(model.visual.preprocess_cfg.get, ("size", "mean", "std"))
    else:
        if timm := _settings(folder / "config.json").get("pretrained_cfg"):
            size, mean, std = timm["input_size"][1:], timm["mean"], timm["std"]
        elif (folder / "preprocessor_config.json").is_file():
            own = transformers.AutoImageProcessor.from_pretrained(folder, **_LOCAL)
            size = own.crop_size if getattr(own, "do_center_crop", False) else own.size
            size = size.get("shortest_edge") or (size["height"], size["width"])
            mean, std = (own.image_mean, own.image_std) if getattr(own, "do_normalize", False) else (0, 1)
        else:
            raise InputError("it has no preprocessor_config.json, which says how it takes a picture.")
        model, pools = _transformer(folder, device)

        def run(pixels: Any) -> Any:
            output = getattr(model, "get_image_features", model)(pixel_values=pixels)
            if pools and "pooler_output" in output:
                return output.pooler_output
            # A transformer's first token stands for the picture. A map of features has none.
            return hidden[:, 0] if (hidden := output.last_hidden_state).ndim == 3 else hidden.mean((2, 3))

    height, width = np.broadcast_to(size, 2).tolist()
    mean, std = (255 * torch.tensor(each, device=device) for each in (mean, std))

    def forward(pictures: Sequence[Image.Image]) -> Any:
        # The whole picture is squeezed to fit, since the usual central crop would lose an animal at the edge.
        fitted = [each.convert("RGB").resize((width, height), Image.Resampling.BICUBIC) for each in pictures]
        return run(((torch.from_numpy(np.array(fitted)).to(device).float() - mean) / std).permute(0, 3, 1, 2))

    return forward, max(height, width)


def _for_texts(folder: Path, device: Any) -> Callable[..., Any]:
    model, _ = _transformer(folder, device)
    if model.main_input_name != "input_ids":
        raise InputError("it is a model for something else.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right", **_LOCAL)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # Without its files, a tokenizer knows no words.
        raise InputError("the files of its tokenizer are missing.")
    pooling = _settings(folder / "1_Pooling" / "config.json")
    mode = pooling.get("pooling_mode") or " ".join(key for key, used in pooling.items() if used is True)
    most = _settings(folder / "sentence_bert_config.json").get("max_seq_length")
    most = most or min(tokenizer.model_max_length, _MOST_TOKENS)

    def forward(texts: Sequence[str]) -> Any:
        given = tokenizer(list(texts), padding=True, truncation=True, max_length=most, return_tensors="pt").to(device)
        tokens, mask = model(**given).last_hidden_state, given["attention_mask"]
        if "cls" in mode or "lasttoken" in mode:
            return tokens[torch.arange(len(texts)), 0 if "cls" in mode else mask.sum(1) - 1]
        return (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    return forward


def _transformer(folder: Path, device: Any) -> tuple[Any, bool]:
    """The model, and whether its pooling layer was trained. Weights that the file lacks would be drawn at random."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A model's settings could otherwise name an implementation of attention to download and run.
    safe = {"use_safetensors": True, "attn_implementation": None, **_LOCAL}
    model, found = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **safe)
    if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
        raise InputError(f"its weights lack {some(missing, 2)}.")
    return model.to(device).eval(), not found["missing_keys"]


def _settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
