"""Measures voxmill beside its peers. With no case named, runs all that this machine can."""

import argparse
import json
import tempfile
from pathlib import Path

import beside_cucim
import card_operations
import cluster
import cpu_peers
import deconvolution
import fmri
import formats
import from_python
import gaussian
import instrument_files
import labels
import notebook
import objects
import painting
import permute
import rank
import reconstruction
import segmentation
import small_cards
import small_jobs
import supervoxels
import twins
from harness import SAVED, SHOWN, Bench

CPU_CASES = (
    *gaussian.CPU_CASES,
    *formats.CPU_CASES,
    *instrument_files.CPU_CASES,
    *deconvolution.CPU_CASES,
    *labels.CPU_CASES,
    *rank.CPU_CASES,
    *supervoxels.CPU_CASES,
    *segmentation.CPU_CASES,
    *painting.CPU_CASES,
    *objects.CPU_CASES,
    *twins.CPU_CASES,
    *cpu_peers.CPU_CASES,
    *small_cards.CPU_CASES,
    *cluster.CPU_CASES,
    *permute.CPU_CASES,
    *fmri.CPU_CASES,
    *reconstruction.CPU_CASES,
    *from_python.CPU_CASES,
    *notebook.CPU_CASES,
)
GPU_CASES = (
    *gaussian.GPU_CASES,
    *labels.GPU_CASES,
    *rank.GPU_CASES,
    *beside_cucim.GPU_CASES,
    *card_operations.GPU_CASES,
    *small_cards.GPU_CASES,
    *small_jobs.GPU_CASES,
    *notebook.GPU_CASES,
    *deconvolution.GPU_CASES,
    *supervoxels.GPU_CASES,
    *segmentation.GPU_CASES,
    *painting.GPU_CASES,
    *cluster.GPU_CASES,
    *permute.GPU_CASES,
    *fmri.GPU_CASES,
    *reconstruction.GPU_CASES,
)


def main() -> None:
    cases = {case.__name__: case for case in (*CPU_CASES, *GPU_CASES)}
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
        for case in [cases[name] for name in arguments.cases] or (
            cases.values() if "GPU" in best["class"] else CPU_CASES
        ):
            case(bench)
            if arguments.save:
                arguments.save.write_text(json.dumps(SHOWN, indent=1))


if __name__ == "__main__":
    main()
