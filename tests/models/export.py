"""export.py FOLDER [WORD...]: fetches or exports the models whose names hold one of the words, or all.

Each becomes FOLDER/NAME/model.onnx, with its inputs in several .npz files. A model that is there already is kept.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

SENTENCE = "The speed of a nerve's signal comes from the gaps in its sheath, at each of which the signal is made anew. "
PHONEMES = "ðə spˈiːd əvə nˈɜːvz sˈɪɡnəl kˈʌmz fɹʌmðə ɡˈæps ɪn ɪts ʃˈiːθ. "


def tokens(repository, batch, length):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_truncation()
    ids = tokenizer.encode(SENTENCE * 20).ids
    return np.array([ids[row : row + length] for row in range(batch)], np.int64)


def minilm(file, path):
    repository = "Xenova/all-MiniLM-L6-v2"
    path.symlink_to(hf_hub_download(repository, f"onnx/{file}"))
    for batch, length in [(1, 12), (1, 128), (4, 50)]:
        ids = tokens(repository, batch, length)
        mask = np.arange(length) < length - 9 * np.arange(batch)[:, None]
        yield {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}


def piper(path):
    fetch = partial(hf_hub_download, "rhasspy/piper-voices")
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path.symlink_to(fetch(voice))
    numbers = json.loads(Path(fetch(f"{voice}.json")).read_text())["phoneme_id_map"]
    for length in (11, 30, 60):
        ids = [number for letter in f"^{PHONEMES[:length]}$" for number in numbers[letter] + numbers["_"]]
        # The first and last scales are those of the noise.
        yield {"input": np.int64([ids]), "input_lengths": np.int64([len(ids)]), "scales": np.float32([0, 1, 0])}


def kokoro(path):
    fetch = partial(hf_hub_download, "onnx-community/Kokoro-82M-v1.0-ONNX")
    # This export draws no random numbers.
    path.symlink_to(fetch("onnx/model.onnx"))
    numbers = json.loads(Path(fetch("tokenizer.json")).read_text())["model"]["vocab"]
    # A voice is a vector of small numbers.
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    for length in (10, 20):
        ids = [0, *(numbers[letter] for letter in PHONEMES[:length]), 0]
        yield {"input_ids": np.int64([ids]), "style": style, "speed": np.float32([1])}


def from_pytorch(name, dynamo, path):
    import pytorch_models

    return pytorch_models.export(getattr(pytorch_models, name)(tokens), dynamo, path)


MODELS = {
    "minilm": partial(minilm, "model.onnx"),
    "minilm_quantised": partial(minilm, "model_quantized.onnx"),
    "piper": piper,
    "kokoro": kokoro,
    **{
        f"{name}_{exporter}": partial(from_pytorch, name, exporter == "dynamo")
        for name in ("resnet50", "detr", "whisper_tiny", "distilgpt2")
        for exporter in ("torchscript", "dynamo")
    },
}


def main(home, *words):
    for name, make in MODELS.items():
        folder = Path(home) / name
        if folder.exists() or (words and not any(word in name for word in words)):
            continue
        print(f"making {name}", flush=True)
        # It gets its name only once it is whole.
        draft = Path(home) / f".{name}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for index, feeds in enumerate(make(draft / "model.onnx")):
            np.savez(draft / f"inputs_{index}.npz", **feeds)
        draft.rename(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
