"""tidy.py BUILD [FILE...]: runs clang-tidy on the C files, but not on those that have passed as they are now.

A pass is kept as an empty file in the user's cache folder. Its name is a hash of clang-tidy's version and settings,
the compiler's flags, and the contents of the file and of every header that it includes.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "voxmill-clang-tidy"
OTHER_SYSTEMS = r"/win32/|/darwin\.c|^packaging/"  # named with their own build, or only compiled


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def read_flags(build: Path) -> dict[Path, list[str]]:
    """The compiler and its flags for each file. Kernels are compiled three times; the portable form is enough."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if "VXM_ISA=avx" not in entry["command"]:
            flags[Path(entry["file"]).resolve()] = words[: words.index("-o")]
    return flags


@functools.cache
def hash_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def find_record(source: Path, flags: list[str], version: str) -> Path:
    """The checkout's own path is left out, so that checkouts share their passes."""
    rule = subprocess.run([*flags, "-M", source], capture_output=True, text=True).stdout
    included = [Path(name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    settings = [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]
    parts = [version, str(source), *flags, *map(hash_of, [source, *included, *settings])]
    return PASSES / hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def passes(source: Path, flags: list[str], version: str) -> bool:
    record = find_record(source, flags, version)
    if record.exists():
        return True
    command: list[str | Path] = ["clang-tidy", "--quiet", source, "--", *flags[1:]]
    if "mingw" in flags[0]:
        sysroot = output_of(flags[0], "-print-sysroot").strip()
        command += [
            "--target=x86_64-w64-mingw32",
            f"-isystem{sysroot}/usr/include",
            "-Qunused-arguments",
            "-Dgnu_printf=printf",
        ]
        command.remove("-Wa,-muse-unaligned-vector-move")
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        print(done.stdout, end="", flush=True)
        return False
    record.touch()
    return True


def main() -> None:
    flags = read_flags(Path(sys.argv[1]))
    listed = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.c").splitlines()
    sources = [Path(name).resolve() for name in sys.argv[2:]] or [
        ROOT / name for name in listed if not re.search(OTHER_SYSTEMS, name)
    ]
    library_flags = next(words for path, words in flags.items() if path.is_relative_to(ROOT / "src"))
    version = output_of("clang-tidy", "--version").split("Host CPU")[0]
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # The examples and the fuzzer are not part of this build, and take the library's flags.
        results = list(pool.map(lambda source: passes(source, flags.get(source, library_flags), version), sources))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
