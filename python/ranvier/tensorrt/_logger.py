from __future__ import annotations

import time
from typing import Any

from ranvier.tensorrt._types import Choice, Resource

# Names from a model must not act on a terminal.
_ESCAPES = {code: f"\\x{code:02x}" for code in [*range(10), *range(11, 32), *range(127, 160)]}


class Severity(Choice):
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = range(5)


class ILogger(Resource):
    """The base of loggers, which define `log`."""

    Severity = Severity
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = Severity

    def __init__(self, min_severity: Any = None) -> None:
        pass

    def log(self, severity: Any, msg: str) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define log(severity, msg)")


class Logger(ILogger):
    """Prints what is at least as severe as `min_severity`."""

    def __init__(self, min_severity: Severity = Severity.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: Severity, msg: str) -> None:
        if severity <= self.min_severity:
            text = msg.translate(_ESCAPES).encode(errors="backslashreplace").decode()
            print(f"[{time.strftime('%m/%d/%Y-%H:%M:%S')}] [TRT] [{'FEWIV'[severity]}] {text}", flush=True)


class Log:
    """Speaks to the user's logger for one of our objects."""

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self._warned: set[str] = set()

    def error(self, call: str, cause: object) -> None:
        self.logger.log(Severity.ERROR, f"{call}: {cause}")

    def info(self, message: str) -> None:
        self.logger.log(Severity.INFO, message)

    def warn(self, message: str, *, topic: str | None = None) -> None:
        """Once for each topic, since it may come up in every run. By default, each message is its own."""
        if (topic or message) not in self._warned:
            self._warned.add(topic or message)
            self.logger.log(Severity.WARNING, message)

    def ignore(self, what: str, reason: str) -> None:
        self.warn(f"{what} is ignored: {reason}.")
