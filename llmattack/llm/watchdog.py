"""Run a command until standard input closes, then end it with all its children.

The system closes the pipe when the process at its other end dies, so this works after SIGKILL too.
It is run as a script, and imports nothing of the package.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

_GRACE_SECONDS = 5  # the server has nothing to save, and Ctrl-C waits for this


def main(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        while child.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGTERM)
            child.wait(_GRACE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    status = child.wait()
    return status if status >= 0 else 128 - status  # a signal, as a shell reports it


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
