"""Piper, which drives ONNX Runtime, speaks the same through ranvier.onnxruntime."""

import numpy as np
import onnxruntime
import piper.voice
from huggingface_hub import hf_hub_download

import ranvier.onnxruntime

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
TEXT = "Change one word. The script goes on working, with sentences of any length."


def test_it_gives_the_same_sound(monkeypatch):
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    without_noise = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    spoken = []
    for module in ranvier.onnxruntime, onnxruntime:
        monkeypatch.setattr(piper.voice, "onnxruntime", module)
        voice = piper.PiperVoice.load(model, config)
        assert isinstance(voice.session, module.InferenceSession)
        spoken.append([chunk.audio_float_array for chunk in voice.synthesize(TEXT, without_noise)])

    assert len(spoken[0]) == 2
    for ours, theirs in zip(*spoken, strict=True):
        assert len(ours) > 20_000
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
