"""Macros in a real ImageJ, for the tests and the reports."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
JARS = Path("/usr/share/java")
STOPPED = "voxmill, "


def install_plugin(build: Path, library: Path, folder: Path, platform: str = "linux-x86-64") -> None:
    """Into `folder`/plugins, as `make fiji` packs it. A library of a build folder goes without its neighbours."""
    (folder / "plugins").mkdir()
    if library.parent == build:
        (folder / "lib").mkdir()
        library = Path(shutil.copy(library, folder / "lib"))
    line = [sys.executable, ROOT / "scripts" / "fiji.py", build, folder / "plugins" / "voxmill_fiji.jar"]
    subprocess.run([*map(str, line), f"{platform}={library}"], check=True)


def on_linux(folder: Path, heap: str) -> tuple[str, ...]:
    """The start of the command line, for the plugin in a folder."""
    return "xvfb-run", "--auto-servernum", "java", f"-Xmx{heap}", "-cp", f"{JARS}/ij.jar:{JARS}/jna.jar:{folder}"


def run_macro(java: Sequence[object], folder: Path, macro: Path, home: Path, environment: Mapping[str, str]) -> str:
    """Gives what it printed. Its argument is `home`. An error opens a dialog, so ImageJ is then ended."""
    options = f"-Duser.home={home}", f"-Dplugins.dir={folder}", "-Dfile.encoding=UTF-8"
    line = [str(word) for word in ("timeout", 300, *java, *options, "ij.ImageJ", "-batch", macro, home)]
    said = ""
    with subprocess.Popen(
        line,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        for printed in process.stdout or ():
            said += printed
            if printed.startswith(STOPPED):
                os.killpg(process.pid, signal.SIGTERM)
    return said
