from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Step:
    """One step of an engine's plan."""

    kernel: str
    """Such as "conv.depthwise" or "loop". These names may change from release to release."""
    nodes: tuple[str, ...]
    """The ONNX nodes that it computes."""
    calls: int
    seconds: float
    """Over all its calls, without the steps inside it. Both are 0 outside a profile."""
