"""Starts the command that lies in the Python package, without importing that."""

import ctypes
import importlib.util
import os
import re
import signal
import subprocess
import sys

if sys.platform == "win32":

    def typed_arguments() -> str:
        """As they were typed, since Python takes the end of "C:\\my data\\" for a quote within the word."""
        line = ctypes.WINFUNCTYPE(ctypes.c_wchar_p)(("GetCommandLineW", ctypes.windll.kernel32))()
        before = len(sys.orig_argv) - len(sys.argv) + 1
        return re.sub(r'(?:"[^"]*"|[^\s"])+\s*', "", line, count=before)


def main() -> int:
    package = importlib.util.find_spec("voxmill")
    assert package and package.origin
    command = os.path.join(os.path.dirname(package.origin), "voxmill")
    os.environ.setdefault("VOXMILL_PYTHON", sys.executable)
    if sys.platform == "win32":  # no process can become another there
        for number in (signal.SIGINT, signal.SIGBREAK):  # the command gets these too, and cleans up
            signal.signal(number, signal.SIG_IGN)
        return subprocess.call(f'"{command}.exe" {typed_arguments()}')
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, sys.argv)
