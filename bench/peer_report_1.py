"""Report 1 as a user of tifffile and CuPy, or of pyclesperanto, would write it: peer_report_1.py PEER IN OUT."""

import sys
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray


def with_cupy(stack: NDArray[Any]) -> Any:
    import cupy
    from cupyx.scipy import ndimage

    blurred = ndimage.gaussian_filter(cupy.asarray(stack), (0, 30, 30), output=np.float32, mode="nearest")
    return cupy.rint(blurred, out=blurred).astype(np.uint16).get()


def with_pyclesperanto(stack: NDArray[Any]) -> Any:
    import pyclesperanto as cle

    cle.select_device(device_type="gpu")
    blurred = cle.gaussian_blur(cle.push(stack), sigma_x=30, sigma_y=30, sigma_z=0)
    return cle.pull(cle.add_image_and_scalar(blurred, cle.create(stack.shape, dtype=np.uint16), scalar=0.5))


PEERS = {"cupy": with_cupy, "pyclesperanto": with_pyclesperanto}

if __name__ == "__main__":
    tifffile.imwrite(sys.argv[3], PEERS[sys.argv[1]](tifffile.imread(sys.argv[2])))
