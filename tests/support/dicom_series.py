"""Writing a DICOM series with pydicom."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

PRIVATE = {"PatientName": "Private^Name", "PatientID": "PRIVATE7", "ImageComments": "private remark"}
AXIAL, CORONAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]


def save_series(
    folder: Path,
    number: int,
    planes: NDArray[Any],
    name: str = "t2 haste",
    orientation: Sequence[int] = AXIAL,
    places: Sequence[int] = (),
    packed: bool = False,
    private: Mapping[int, tuple[str, object]] | None = None,
    **tags: object,
) -> None:
    """Pixels of 1.5 mm, and slices of 4 mm that lie 3 mm apart, about the origin."""
    folder.mkdir(parents=True, exist_ok=True)
    along, down = np.reshape(orientation, (2, 3))
    corner = -(
        0.75 * planes.shape[2] * along + 0.75 * planes.shape[1] * down + 1.5 * len(planes) * np.cross(along, down)
    )
    for index, plane in enumerate(planes):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        position = corner + 3 * (places[index] if places else index) * np.cross(along, down)
        facts: dict[str, object] = {
            "SOPClassUID": uid.MRImageStorage,
            "SOPInstanceUID": f"1.2.{number}.{index + 1}",
            "Modality": "MR",
        }
        facts |= {"StudyInstanceUID": "1.2", "SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number}
        facts |= {"SeriesDescription": name, "InstanceNumber": index + 1, "AcquisitionTime": "123456"}
        facts |= {"ImageOrientationPatient": orientation, "ImagePositionPatient": position.tolist(), "EchoTime": 90}
        facts |= {"PixelSpacing": [1.5, 1.5], "SliceThickness": 4, "ImageType": ["ORIGINAL", "PRIMARY", "M"]}
        for key, value in (facts | PRIVATE | tags).items():
            setattr(data, key, value)
        for tag, (kind, value) in (private or {}).items():
            data.add_new(tag, kind, value)
        data.set_pixel_data(np.ascontiguousarray(plane), "MONOCHROME2", 16, generate_instance_uid=False)
        if packed:
            data.compress(uid.RLELossless, generate_instance_uid=False)
        data.save_as(folder / f"IM{number}_{len(planes) - index}", enforce_file_format=True)


def save_mosaic(
    folder: Path,
    number: int,
    planes: NDArray[Any],
    step: int,
    count: bool = False,
    protocol: bool = True,
    slices: int = 0,
    **tags: Any,
) -> None:
    """Up to 9 axial slices of 8x8 in one file, without Siemens's image header. The first is centred on (0, 0, 30)."""
    tiles = np.zeros((9, 8, 8), planes.dtype)
    tiles[: len(planes)] = planes
    heights = sorted(30 + step * z for z in range(slices or len(planes)))
    lines = [f"sSliceArray.asSlice[{z}].sPosition.dTra\t = \t{height}" for z, height in enumerate(heights)]
    text = "\n".join(["### ASCCONV BEGIN ###", *lines, f"sSliceArray.lSize = {len(heights)}", "### ASCCONV END ###"])
    private: dict[int, tuple[str, object]] = {0x00291020: ("OB", bytes(8) + text.encode())} if protocol else {}
    private |= {0x0019100A: ("US", len(planes))} if count else {}
    facts: dict[str, Any] = {"Manufacturer": "SIEMENS", "ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}
    facts |= {"ImagePositionPatient": [-18, -18, 30], "SpacingBetweenSlices": 3}
    mosaic = tiles.reshape(3, 3, 8, 8).transpose(0, 2, 1, 3).reshape(1, 24, 24)
    save_series(folder, number, mosaic, private=private, **(facts | tags))
