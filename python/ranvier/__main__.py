"""The commands `ranvier` and `ranvier-trtexec`."""

import os
import signal
import sys
from collections.abc import Callable

from ranvier import _core


def main() -> int:
    return _run(_core.main, sys.argv[1:])


def trtexec() -> int:
    return _run(_core.trtexec, sys.argv)


def _run(command: Callable[[list[bytes]], int], words: list[str]) -> int:
    # A command never returns to the interpreter while it works, so it takes signals as any other program does.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return command([os.fsencode(word) for word in words])


if __name__ == "__main__":
    sys.exit(main())
