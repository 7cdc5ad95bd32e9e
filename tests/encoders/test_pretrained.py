"""The real encoders. `make test-encoders` runs these, and a model that cannot be had fails them."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import smallcrowd
from smallcrowd import InputError
from smallcrowd.encoders import DEFAULTS, load_encoder

if not os.environ.get("SMALLCROWD_ENCODER_TESTS"):
    pytest.skip("run make test-encoders", allow_module_level=True)

import open_clip
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

from smallcrowd.encoders import networks

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def drawing(shape, seed, size=(224, 224)):
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", size, tuple(random.integers(150, 256, 3)))
    left, top, side = random.integers(10, 80, 3) + np.array([0, 0, 60])
    getattr(ImageDraw.Draw(picture), shape)((left, top, left + side, top + side), tuple(random.integers(0, 100, 3)))
    return picture


def command(*words, before="pass", **settings):
    code = f"import sys; {before}; from smallcrowd.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, env=os.environ | settings
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def vit(tmp_path):
    """A small classifier with random weights. Like real ones, it has no trained pooling layer."""
    config = transformers.ViTConfig(image_size=32, **SMALL)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "vit")
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path / "vit")
    return tmp_path / "vit"


def edit(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_from_a_folder_of_pictures_to_labels_and_then_offline(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    truth = {f"{n:02}.{('jpg', 'png', 'heic')[n % 3]}": ("ellipse", "rectangle")[n % 2] for n in range(60)}
    for seed, (name, shape) in enumerate(truth.items()):
        drawing(shape, seed, (300, 224)).save(folder / name)
    # With an empty cache, and without torchvision, which the extra does not bring.
    fresh = {"before": "sys.modules.update(torchvision=None, timm=None)", "HF_ASSETS_CACHE": str(tmp_path / "cache")}
    assert "Downloading facebook/dinov2-small (88 MB)" in command(
        "embed", folder, "-o", tmp_path / "e.parquet", **fresh
    )
    rows = [(name, worker, shape) for name, shape in [*truth.items()][:40] for worker in "ab"]
    labels = pd.DataFrame(rows, columns=["task", "worker", "label"])
    result = smallcrowd.aggregate(labels, embeddings=tmp_path / "e.parquet").set_index("task").label
    assert sum(result[name] == shape for name, shape in [*truth.items()][40:]) >= 18

    drawing("ellipse", 99).save(folder / "new.jpg")
    fresh["before"] += "; import os; sys.addaudithook(lambda event, _: event == 'socket.getaddrinfo' and os._exit(7))"
    said = command("embed", folder, "-o", tmp_path / "e.parquet", **fresh)
    assert f"Embedding 1 task with {DEFAULTS['picture']}. Done before: 60." in said


def test_the_default_for_pictures_is_dinov2_on_the_whole_picture():
    encoder, folder, picture = (
        load_encoder(None, "picture"),
        networks.find(DEFAULTS["picture"])[1],
        drawing("ellipse", 0),
    )
    given = transformers.AutoImageProcessor.from_pretrained(folder)(picture, do_resize=False, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**given).pooler_output.detach()
    np.testing.assert_allclose(encoder.encode([picture]), expected, atol=1e-3)
    empty, visited = (Image.new("RGB", (640, 360), "olive") for _ in range(2))
    ImageDraw.Draw(visited).ellipse((0, 150, 70, 200), "black")
    assert np.corrcoef(encoder.encode([empty, visited]))[0, 1] < 0.9


def test_texts_lie_near_their_translations(tmp_path, run):
    texts = [
        "A fox crosses the road.",
        "Ein Fuchs überquert die Straße.",
        "Taxes rose again. " * 300,
        "Los impuestos suben.",
    ]
    pd.DataFrame({"id": list("abcd"), "text": texts}).to_csv(tmp_path / "posts.csv", index=False)
    run("embed", tmp_path / "posts.csv", "-o", tmp_path / "e.csv")
    table = pd.read_csv(tmp_path / "e.csv", index_col="task")
    assert table.columns[0] == f"{DEFAULTS['text']}#0"
    assert (np.corrcoef(table) - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    # The padding beside a long text changes nothing.
    np.testing.assert_allclose(load_encoder(None, "text").encode(texts[:1])[0], table.loc["a"], atol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "place"),
    [({"pooling_mode_cls_token": True}, 0), ({"pooling_mode": "cls"}, 0), ({"pooling_mode_lasttoken": True}, -1)],
)
def test_a_sentence_model_is_pooled_as_it_asks(pooling, place, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "fox", "deer"]
    (model := transformers.BertModel(transformers.BertConfig(vocab_size=8, **SMALL)).eval()).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        load_encoder(str(tmp_path), "text")
    (tokenizer := transformers.BertTokenizer({word: code for code, word in enumerate(words)})).save_pretrained(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_mean_tokens": False} | pooling))
    expected = model(**tokenizer("fox", return_tensors="pt")).last_hidden_state[0, place].detach()
    np.testing.assert_allclose(load_encoder(str(tmp_path), "text").encode(["fox", "a deer a"])[0], expected, atol=1e-5)


def test_a_timm_model_by_name():
    encoder, picture = load_encoder("timm/resnet18.a1_in1k", "picture"), drawing("ellipse", 0)
    model = timm.create_model(f"local-dir:{networks.find(encoder.name)[1]}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0})
    np.testing.assert_allclose(encoder.encode([picture]), model(prepare(picture)[None]).detach(), atol=1e-3)


def test_an_open_clip_folder_laid_out_as_bioclip_is(tmp_path):
    vision, text = (
        {"image_size": 224, "layers": 1, "width": 64, "patch_size": 32},
        {"layers": 1, "width": 8, "heads": 1},
    )
    settings = {"embed_dim": 12, "vision_cfg": vision, "text_cfg": text}
    colours = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": settings, "preprocess_cfg": colours}))
    save_file((model := open_clip.CLIP(**settings).eval()).state_dict(), tmp_path / networks.OPEN_CLIP)
    picture = drawing("ellipse", 0)
    expected = model.encode_image(open_clip.image_transform(224, False, **colours)(picture)[None]).detach()
    np.testing.assert_allclose(load_encoder(str(tmp_path), "picture").encode([picture]), expected, atol=1e-4)


def test_a_clip_model_gives_its_features_of_the_picture(tmp_path):
    config = transformers.CLIPConfig(text_config=SMALL, vision_config=SMALL, projection_dim=12)
    transformers.CLIPModel(config).save_pretrained(tmp_path)
    transformers.CLIPImageProcessor().save_pretrained(tmp_path)
    assert load_encoder(str(tmp_path), "picture").encode([drawing("ellipse", 0)] * 2).shape == (2, 12)


def test_a_map_of_features_is_averaged(tmp_path):
    transformers.SegformerModel(transformers.SegformerConfig()).save_pretrained(tmp_path)
    transformers.SegformerImageProcessor(size=64).save_pretrained(tmp_path)
    assert load_encoder(str(tmp_path), "picture").width == transformers.SegformerConfig().hidden_sizes[-1]


def test_a_download_that_broke_off_is_finished(tmp_path, monkeypatch):
    def breaking(*names, **settings):
        if not {"dry_run", "local_files_only"} & set(settings):
            raise ConnectionError("the line dropped")
        return download(*names, **settings)

    download = networks.hub.snapshot_download
    monkeypatch.setattr(networks.hub, "cached_assets_path", lambda *_: tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the line dropped"):  # noqa: PT012
        patch.setattr(networks.hub, "snapshot_download", breaking)
        load_encoder(None, "picture")
    (networks.find(DEFAULTS["picture"])[1] / "model.safetensors").unlink()
    assert load_encoder(None, "picture").width == 384


def test_a_folder_is_known_by_its_contents_and_gives_the_same_numbers_each_time(vit):
    first, pictures = load_encoder(str(vit), "picture"), [drawing("ellipse", 0)]
    again = load_encoder(str(moved := vit.rename(vit.with_name("moved"))), "picture")
    assert again.name == first.name
    np.testing.assert_array_equal(again.encode(pictures), first.encode(pictures))
    save_file(
        {name: 2 * each for name, each in load_file(moved / "model.safetensors").items()}, moved / "model.safetensors"
    )
    assert load_encoder(str(moved), "picture").name != first.name


def test_what_cannot_be_loaded_is_refused(vit, tmp_path):
    with pytest.raises(InputError, match=r"encoder of texts.*something else"):
        load_encoder(str(vit), "text")
    with pytest.raises(InputError, match="no folder here"):
        load_encoder(str(tmp_path / "mistyped"), "picture")
    edit(vit / "config.json", num_hidden_layers=2)
    with pytest.raises(InputError, match="its weights lack"):
        load_encoder(str(vit), "picture")
    torch.save(load_file(vit / "model.safetensors"), vit / "pytorch_model.bin")
    (vit / "model.safetensors").unlink()
    with pytest.raises(InputError, match="could run code"):
        load_encoder(str(vit), "picture")


def test_a_models_own_code_does_not_run(vit, tmp_path):
    (vit / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(vit / "config.json", attn_implementation="not_built_in", _attn_implementation="not_built_in")
    assert load_encoder(str(vit), "picture").width == 16
    edit(vit / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(InputError, match="custom code"):
        load_encoder(str(vit), "picture")
    assert not (tmp_path / "ran").exists()
