"""fiji.py BUILD JAR [PLATFORM=LIBRARY...]: compiles the plugin for Fiji, and packs it with its menu and libraries.

A LIBRARY comes with all that lie beside it. PLATFORM is JNA's name for it, such as linux-x86-64.
"""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
JARS = Path("/usr/share/java")
MENU = "Plugins>voxmill"


def has_dialog(operation: dict[str, Any]) -> bool:
    """Studies, models and lists of files are for the command."""
    return operation["outputs"][0]["type"] in ("image", "labels", "table") and not any(
        one["list"] for one in operation["inputs"]
    )


def menu(build: Path) -> str:
    schema = json.loads(subprocess.check_output([build / "voxmill", "operations", "--json"]))
    lines = [
        f'{MENU}>{one["category"].replace(",", "")}, "voxmill {one["name"]}", voxmill.OperationDialog("{one["name"]}")'
        for one in filter(has_dialog, schema["operations"])
    ]
    lines.append(f'{MENU}, "voxmill Settings...", voxmill.SettingsDialog')
    lines += [f'{MENU}, "{name} Macro Extensions", voxmill.MacroExtensions' for name in ("voxmill", "CLIJ2", "CLIJ")]
    return "\n".join(lines) + "\n"


def add_classes(jar: zipfile.ZipFile) -> None:
    class_path = ":".join(str(JARS / name) for name in ("ij.jar", "jna.jar", "openjson.jar"))
    with tempfile.TemporaryDirectory() as folder:
        options = "--release", "8", "-Xlint:all,-options,-path", "-Werror", "-encoding", "UTF-8", "-d", folder
        subprocess.run(["javac", *options, "-cp", class_path, *(ROOT / "fiji").rglob("*.java")], check=True)
        for path in sorted(Path(folder).rglob("*.class")):
            jar.write(path, path.relative_to(folder))
    with zipfile.ZipFile(JARS / "openjson.jar") as library:
        for name in (name for name in library.namelist() if name.endswith(".class")):
            jar.writestr(name, library.read(name))
    jar.write("/usr/share/doc/libopenjson-java/copyright", "licences/openjson")
    jar.write(ROOT / "LICENSE", "licences/voxmill")


def add_libraries(jar: zipfile.ZipFile, platform: str, library: Path) -> None:
    others = [
        path for path in library.parent.iterdir() if path.suffix != ".exe" and path.resolve() != library.resolve()
    ]
    files = [library, *sorted(others)]
    checksum = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
    jar.writestr(f"native/{platform}/index", "\n".join([checksum, *(path.name for path in files)]))
    for path in files:
        jar.write(path, f"native/{platform}/{path.name}")
    licences = library.parents[1] / "licences"
    for path in sorted(filter(Path.is_file, licences.rglob("*"))):
        jar.write(path, f"licences/{platform}/{path.relative_to(licences)}")


def main() -> None:
    build, path, *libraries = sys.argv[1:]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as jar:
        jar.writestr("plugins.config", menu(Path(build)))
        add_classes(jar)
        for platform, library in (one.split("=", 1) for one in libraries):
            add_libraries(jar, platform, Path(library))


if __name__ == "__main__":
    main()
