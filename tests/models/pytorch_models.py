"""Trained PyTorch models, and their export by TorchScript or by Dynamo."""

import warnings
from typing import NamedTuple

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Subject(NamedTuple):
    model: torch.nn.Module
    call: object  # takes the model and the inputs, and gives a tuple of tensors
    varying: dict  # the axes of each input that vary
    inputs: list  # tuples, of which the first is traced


class Wrapper(torch.nn.Module):
    def __init__(self, subject):
        super().__init__()
        self.model, self.call = subject.model, subject.call

    def forward(self, *inputs):
        return self.call(self.model, *inputs)


def smooth_noise(*shape):
    """Like a picture or a spectrogram, it changes little from one place to the next."""
    coarse = torch.randn(shape[0], shape[1], *[8] * (len(shape) - 2), generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(coarse, shape[2:], mode="bilinear" if len(shape) == 4 else "linear")


def resnet50(_tokens):
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    inputs = [(smooth_noise(batch, 3, *size),) for batch, *size in [(2, 96, 128), (1, 224, 224), (1, 161, 255)]]
    return Subject(model, lambda model, pixels: (model(pixels).logits,), {"pixels": (0, 2, 3)}, inputs)


def detr(_tokens):
    def call(model, pixels):
        result = model(pixels)
        return result.logits, result.pred_boxes

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = [(smooth_noise(batch, 3, *size),) for batch, *size in [(2, 96, 128), (1, 256, 320), (1, 193, 161)]]
    return Subject(model, call, {"pixels": (0, 2, 3)}, inputs)


def whisper_tiny(tokens):
    def call(model, features, ids):
        # With no mask, transformers calls torch.diff, which TorchScript's exporter lacks.
        mask = torch.ones_like(ids)
        return (model(features, decoder_input_ids=ids, decoder_attention_mask=mask, use_cache=False).logits,)

    name = "openai/whisper-tiny"
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    inputs = [(smooth_noise(1, 80, 3000) / 2, torch.tensor(tokens(name, 1, length))) for length in (5, 24)]
    return Subject(model, call, {"features": (), "ids": (1,)}, inputs)


def distilgpt2(tokens):
    def call(model, ids, mask, *past):
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        return result.logits, *(part for layer in result.past_key_values.layers for part in (layer.keys, layer.values))

    def feeds(batch, old, new):
        ids = torch.tensor(tokens(name, batch, old + new))
        mask = torch.ones_like(ids)
        with torch.no_grad():
            _, *present = call(model, ids, mask)
        return ids[:, old:].clone(), mask, *(part[:, :, :old].clone() for part in present)

    name = "distilbert/distilgpt2"
    model = transformers.GPT2LMHeadModel.from_pretrained(name).eval()
    past = {f"{part}_{layer}": (0, 2) for layer in range(model.config.n_layer) for part in ("keys", "values")}
    inputs = [feeds(2, 5, 3), feeds(1, 0, 32), feeds(1, 100, 1)]
    return Subject(model, call, {"ids": (0, 1), "mask": (0, 1), **past}, inputs)


def export(subject, dynamo, path):
    """Gives the inputs."""
    if dynamo:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in subject.varying.values())
        options = {"dynamic_shapes": (shapes,), "verbose": False}
    else:
        axes = {name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in subject.varying.items()}
        options = {"dynamic_axes": axes, "opset_version": 17}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        names = list(subject.varying)
        torch.onnx.export(Wrapper(subject).eval(), subject.inputs[0], path, input_names=names, dynamo=dynamo, **options)
    return [{name: x.numpy() for name, x in zip(names, inputs)} for inputs in subject.inputs]
