"""What the model tools report. The fields are the keys of the commands' JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Place:
    """A loop, a branch or a function call around a node."""

    node: str
    operator: str
    turn: int | None = None
    """Of a loop, from 0. Only `compare` gives it."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A fault, a note or a change."""

    node: str | None
    operator: str | None
    within: tuple[Place, ...]
    """The outermost first."""
    subject: str | None
    """What it concerns where that is no node, such as "input 'x'"."""
    message: str
    remedy: str | None


@dataclass(frozen=True, kw_only=True)
class Findings:
    faults: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    """What works, but will be slow or will run on the host."""


@dataclass(frozen=True, kw_only=True)
class Simplification:
    model: bytes | None = field(repr=False)
    """None where it went to a file."""
    nodes_before: int
    nodes_after: int
    changes: tuple[Finding, ...]
    """Those made for the target."""
    faults: tuple[Finding, ...]
    """What the target would still refuse."""
    notes: tuple[Finding, ...]
    checks_passed: int


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """The first node that diverges, or that makes an infinity or a NaN."""

    kind: Literal["diverges", "infinity", "nan"]
    node: str
    operator: str
    within: tuple[Place, ...]
    tensor: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    passed: bool
    differences: dict[str, str]
    """How each output differs, of those that do."""
    culprit: Culprit | None
    reduced_nodes: int
    """Of the model that `reduce` wrote, or 0 where none was written."""


def with_places(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"within": tuple(Place(**place) for place in fields["within"])}


def findings(items: list[dict[str, Any]]) -> tuple[Finding, ...]:
    return tuple(Finding(**with_places(item)) for item in items)
