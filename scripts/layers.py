"""layers.py BUILD: checks that includes point down the layers, that all headers compile together, and that no result
depends on the C library's mathematics."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

from tidy import ROOT, output_of, read_flags

SOURCE = ROOT / "src"
BELOW_ENGINE = ["device/", "io/", "math/", "base/"]
FOR_OPERATIONS = ["kernels/", "engine/graph/", *BELOW_ENGINE]
LIBRARY = ["ops/", "kernels/", "engine/", *BELOW_ENGINE]
# What each folder may include beside itself and the public header. The first that matches a file applies.
MAY_INCLUDE = {
    "cli/compat/": ["cli/", "workflow/", "api/", *LIBRARY],
    "cli/cluster/": ["cli/cli.h", "base/terminal.h", "base/os.h", "base/thread.h"],
    "cli/": ["base/terminal.h", "base/os.h"],
    "workflow/": ["api/", *LIBRARY],
    "api/": LIBRARY,
    "ops/": FOR_OPERATIONS,
    "kernels/": FOR_OPERATIONS,
    "engine/": BELOW_ENGINE,
    "device/": ["base/"],
    "io/": ["base/"],
    "math/": ["base/"],
    "base/": [],
}
SYSTEM_HEADERS = r"sys/.*|(?:unistd|fcntl|dirent|dlfcn|pthread|sched|signal|time|glob|windows|io)\.h"
# C libraries differ in the last place of these. base/elementary.h and math/special.h have ours.
INEXACT = r"c?(?:a?(?:sin|cos|tan)h?|exp|log|pow)|atan2|sincos|exp(?:2|10|m1)|log(?:2|10|1p)|hypot"
INEXACT += "|cbrt|erfc?|[lt]gamma|[jy][01n]|cabs|carg|csqrt"


def stray_includes(path: Path) -> list[str]:
    name = path.relative_to(SOURCE).as_posix()
    layer = next(folder for folder in MAY_INCLUDE if name.startswith(folder))
    allowed = ("voxmill.h", "cli/cli.h" if layer == "cli/" else layer, *MAY_INCLUDE[layer])
    text = path.read_text()
    strays = [
        header for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE) if not header.startswith(allowed)
    ]
    strays += [] if name.startswith("device/opencl/") else re.findall(r"^#include <(CL/.*)>", text, re.MULTILINE)
    strays += [] if layer == "base/" else re.findall(rf"^#include <({SYSTEM_HEADERS})>", text, re.MULTILINE)
    return [f"src/{name}: {layer} may not include {header}" for header in strays]


def inexact_calls(build: Path) -> list[str]:
    """VkFFT's are allowed, since FFTs agree only to rounding."""
    symbols = output_of("nm", "--print-file-name", "--undefined-only", build / "libvoxmill_static.a")
    calls = re.findall(rf"([^:]*)\.o: +U ((?:{INEXACT})f?(?:_r)?)$", symbols, re.MULTILINE)
    return [f"{file} calls the C library's {function}" for file, function in calls if file != "vkfft.c"]


def compile_together(build: Path) -> bool:
    """Those without a guard are pieces of kernels, which their includer completes."""
    headers = sorted(
        path
        for path in SOURCE.rglob("*.h")
        if re.search(r"^#ifndef VXM_(?!BASE_WIN32)", path.read_text(), re.MULTILINE)
    )
    flags = next(words for path, words in read_flags(build).items() if path.is_relative_to(SOURCE / "api"))
    text = "".join(f'#include "{path.relative_to(SOURCE)}"\n' for path in headers)
    return subprocess.run([*flags, "-fsyntax-only", "-x", "c", "-"], input=text, text=True, cwd=build).returncode == 0


def main() -> None:
    strays = [line for path in sorted(SOURCE.rglob("*.*")) for line in stray_includes(path)]
    strays += inexact_calls(Path(sys.argv[1]).resolve())
    print(*strays, sep="\n", end="\n" if strays else "")
    sys.exit(0 if compile_together(Path(sys.argv[1])) and not strays else 1)


if __name__ == "__main__":
    main()
