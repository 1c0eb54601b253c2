"""The command that turns the strokes of SuRVoS, SuRVoS2 or ilastik into images: `python -m voxmill.annotations`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ._errors import BY_STATUS, Error
from ._other_strokes import read_annotations, workspace_image


def main() -> int:
    parser = argparse.ArgumentParser("python -m voxmill.annotations", description="Write strokes as images for train.")
    parser.add_argument("source", help="a workspace of SuRVoS or SuRVoS2, or an ilastik project's .ilp file")
    parser.add_argument("output", type=Path, help="such as strokes.tif; several levels become strokes_1.tif and so on")
    parser.add_argument("--image", help="what they were painted on, to check the size; old ilastik projects need it")
    parser.add_argument("--save-image", metavar="FILE", help="also write the image that a workspace holds")
    parser.add_argument("--index", type=int, default=0, help="which of an ilastik project's images, from 0")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    given = parser.parse_args()
    stem, dot, extension = given.output.name.partition(".")
    try:
        levels = read_annotations(given.source, given.image, index=given.index)
        if given.save_image:
            workspace_image(given.source).write(given.save_image, force=given.force)
            print(f"{given.save_image}: the image")
        for number, level in enumerate(levels, 1):
            path = given.output.with_name(f"{stem}_{number}{dot}{extension}") if len(levels) > 1 else given.output
            level.strokes.write(path, force=given.force)
            within = f", within class {level.parent[1]} of {level.parent[0]}" if level.parent else ""
            print(f"{path}: {level.name}{within}: " + ", ".join(f"{one.value} {one.name}" for one in level.classes))
    except Error as error:
        print(f"voxmill: {error}".replace("force=True", "--force"), file=sys.stderr)
        return next((status for status, kind in BY_STATUS.items() if isinstance(error, kind)), 1)
    return 0


if __name__ == "__main__":
    sys.exit(main())
