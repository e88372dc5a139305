"""The `ranvier` command."""

import os
import signal
import sys

from ranvier import _core


def main() -> int:
    # The command never returns to the interpreter while it works, so it takes signals as any other program does.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.main([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
