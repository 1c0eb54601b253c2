"""The peers that run as processes of their own, written as their users would.

peers.py cupy|pyclesperanto IN.tif OUT.tif    report 1, from file to file
peers.py time IN.npy OUT.npy                  prints pyclesperanto's seconds for report 1, from host to host
peers.py time IN.npy OUT.npy gpu|cpu SIGMA    or for a blur of data that is on the device
"""

import sys
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray


def report_1_with_cupy(stack: NDArray[Any]) -> Any:
    import cupy
    from cupyx.scipy import ndimage

    blurred = ndimage.gaussian_filter(cupy.asarray(stack), (0, 30, 30), output=np.float32, mode="nearest")
    return cupy.rint(blurred, out=blurred).astype(np.uint16).get()


def pyclesperanto_on(kind: str) -> Any:
    """It falls back to another kind of device in silence, which would flatter us."""
    import pyclesperanto as cle

    if cle.select_device(device_type=kind).name not in cle.list_available_devices(device_type=kind):
        raise RuntimeError(f"pyclesperanto found no {kind}")
    return cle


def report_1_with_pyclesperanto(stack: NDArray[Any]) -> Any:
    cle = pyclesperanto_on("gpu")
    blurred = cle.gaussian_blur(cle.push(stack), sigma_x=30, sigma_y=30, sigma_z=0)
    return cle.pull(cle.add_image_and_scalar(blurred, cle.create(stack.shape, dtype=np.uint16), scalar=0.5))


def time_pyclesperanto(source: str, out: str, kind: str = "", sigma: str = "") -> float:
    from harness import median_seconds

    image = np.load(source)
    if not kind:
        np.save(out, report_1_with_pyclesperanto(image))
        return median_seconds(lambda: report_1_with_pyclesperanto(image), 3)
    cle = pyclesperanto_on(kind)
    cle.wait_for_kernel_to_finish(True)
    pushed, blurred = cle.push(image), cle.create(image.shape, dtype=np.float32)
    seconds = median_seconds(lambda: cle.gaussian_blur(pushed, blurred, *[float(sigma)] * 3), 3)
    np.save(out, cle.pull(blurred))
    return seconds


if __name__ == "__main__":
    if sys.argv[1] == "time":
        print(time_pyclesperanto(*sys.argv[2:]))
    else:
        blur = report_1_with_cupy if sys.argv[1] == "cupy" else report_1_with_pyclesperanto
        tifffile.imwrite(sys.argv[3], blur(tifffile.imread(sys.argv[2])))
