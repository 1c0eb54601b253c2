"""Measures voxmill beside its peers. With no case named, runs all that this machine can."""

import argparse
import importlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import SAVED, SHOWN, Bench

MODULES = (
    *("gaussian", "labels", "rank", "beside_cucim", "card_operations", "twins", "cpu_peers", "small_cards"),
    *("small_jobs", "notebook", "deconvolution", "supervoxels", "segmentation", "painting", "objects", "cluster"),
    *("permute", "fmri", "reconstruction", "from_python", "formats", "instrument_files"),
)
Cases = dict[str, Callable[[Bench], None]]


def load_cases() -> tuple[Cases, Cases]:
    """Those for the CPU, and for a GPU. A library that is missing costs only the cases that need it."""
    on_cpu: Cases = {}
    on_gpu: Cases = {}
    for name in MODULES:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            print(f"(the cases of {name} need {error.name})")
            continue
        on_cpu |= {case.__name__: case for case in getattr(module, "CPU_CASES", ())}
        on_gpu |= {case.__name__: case for case in getattr(module, "GPU_CASES", ())}
    return on_cpu, on_gpu


def main() -> None:
    on_cpu, on_gpu = load_cases()
    cases = on_cpu | on_gpu
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder, or a bundle")
    parser.add_argument("--folder", type=Path, help="where to put the large files")
    parser.add_argument("--save", type=Path, help="write this run's times to a JSON file")
    parser.add_argument("--against", type=Path, help="compare each time with that in a saved file")
    arguments = parser.parse_args()
    if arguments.against:
        SAVED.update(json.loads(arguments.against.read_text()))
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        best = bench.context().devices()["devices"][0]
        print(f"{best['name']} ({best['driver']})")
        for name in arguments.cases or (cases if "GPU" in best["class"] else on_cpu):
            cases[name](bench)
            if arguments.save:
                arguments.save.write_text(json.dumps(SHOWN, indent=1))


if __name__ == "__main__":
    main()
