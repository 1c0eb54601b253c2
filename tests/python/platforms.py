"""How the builds for other platforms are started."""

import os
from pathlib import Path

from conftest import ROOT

TOOLS = Path(os.environ.get("VOXMILL_TOOLS") or Path.home() / ".cache" / "voxmill-tools")
WINE = ROOT / "scripts" / "wine.sh"
WINDOWS_BUNDLE = ROOT / "build" / "windows" / "bundle"


def command_of(platform):
    if platform == "arm":
        return ["qemu-aarch64", "-L", TOOLS / "arm", ROOT / "build" / "arm" / "voxmill"]
    return [WINE, WINDOWS_BUNDLE / "bin" / "voxmill.exe"]
