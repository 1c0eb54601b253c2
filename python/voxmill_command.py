"""Starts the command that lies in the Python package, without importing that."""

import importlib.util
import os
import signal
import subprocess
import sys


def main() -> int:
    package = importlib.util.find_spec("voxmill")
    assert package and package.origin
    command = os.path.join(os.path.dirname(package.origin), "voxmill")
    if sys.platform == "win32":  # no process can become another there
        for number in (signal.SIGINT, signal.SIGBREAK):  # the command gets these too, and cleans up
            signal.signal(number, signal.SIG_IGN)
        return subprocess.call([command + ".exe", *sys.argv[1:]])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, sys.argv)
