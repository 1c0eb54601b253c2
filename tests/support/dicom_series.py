"""Writing a DICOM series with pydicom."""

import struct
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
    orientation: Sequence[float] = AXIAL,
    places: Sequence[float] = (),
    packed: bool = False,
    lean: float = 0,
    bits: int = 16,
    private: Mapping[int, tuple[str, object]] | None = None,
    **tags: object,
) -> None:
    """Pixels of 1.5 mm, and slices of 4 mm that lie 3 mm apart, about the origin. Each lies `lean` times that
    further down its columns than the one before."""
    folder.mkdir(parents=True, exist_ok=True)
    along, down = np.reshape(orientation, (2, 3))
    corner = -(
        0.75 * planes.shape[2] * along + 0.75 * planes.shape[1] * down + 1.5 * len(planes) * np.cross(along, down)
    )
    for index, plane in enumerate(planes):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        position = corner + 3 * (places[index] if places else index) * (np.cross(along, down) + lean * down)
        facts: dict[str, object] = {
            "SOPClassUID": uid.MRImageStorage,
            "SOPInstanceUID": f"1.2.{number}.{index + 1}",
            "Modality": "MR",
        }
        facts |= {"StudyInstanceUID": "1.2", "SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number}
        facts |= {"SeriesDescription": name, "InstanceNumber": index + 1, "AcquisitionTime": "123456"}
        facts |= {"ImageOrientationPatient": orientation, "ImagePositionPatient": position.round(5).tolist()}
        facts |= {"EchoTime": 90}
        facts |= {"PixelSpacing": [1.5, 1.5], "SliceThickness": 4, "ImageType": ["ORIGINAL", "PRIMARY", "M"]}
        for key, value in (facts | PRIVATE | tags).items():
            setattr(data, key, value(index) if callable(value) else value)
        for tag, (kind, value) in (private or {}).items():
            data.add_new(tag, kind, value)
        data.set_pixel_data(np.ascontiguousarray(plane), "MONOCHROME2", bits, generate_instance_uid=False)
        if packed:
            data.compress(uid.RLELossless, generate_instance_uid=False)
        data.save_as(folder / f"IM{number}_{len(planes) - index}", enforce_file_format=True)


def image_header(entries: Mapping[str, Sequence[object]]) -> bytes:
    """Siemens's CSA header, in its second version."""
    header = b"SV10\4\3\2\1" + struct.pack("<2I", len(entries), 77)
    for name, values in entries.items():
        kind = b"FD" if name.endswith("Vector") else b"US"
        header += struct.pack("<64sI4s3I", name.encode(), len(values), kind, 4, len(values), 77)
        for value in values:
            header += struct.pack("<4I12s", 12, 12, 77, 12, str(value).encode())
    return header + bytes(64)


def protocol_text(centres: Sequence[Sequence[float]]) -> bytes:
    """The scanner lists the slices in ascending order, however it numbers the images, and leaves out values of 0."""
    lines = [
        f"sSliceArray.asSlice[{index}].sPosition.{name}\t = \t{value}"
        for index, centre in enumerate(sorted(map(tuple, centres)))
        for name, value in zip(("dSag", "dCor", "dTra"), centre, strict=True)
        if value
    ]
    lines = ["### ASCCONV BEGIN ###", *lines, f"sSliceArray.lSize = {len(centres)}", "### ASCCONV END ###"]
    return "\n".join(lines).encode()


def mosaic_centres(count: int, step: int, orientation: Sequence[int] = AXIAL) -> list[list[float]]:
    """In DICOM's coordinates."""
    normal = np.cross(orientation[:3], orientation[3:])
    return [(step * z * normal + (0, 0, 30)).tolist() for z in range(count)]


def save_mosaic(
    folder: Path,
    number: int,
    planes: NDArray[Any],
    step: int,
    count: bool = False,
    protocol: Sequence[Sequence[float]] | None = None,
    header: Mapping[str, Sequence[object]] | None = None,
    orientation: Sequence[int] = AXIAL,
    **tags: Any,
) -> None:
    """Up to 9 slices of 8x8 in one file, at `mosaic_centres`. `protocol` states other centres, or none, and `header`
    the entries of Siemens's image header."""
    tiles = np.zeros((9, 8, 8), planes.dtype)
    tiles[: len(planes)] = planes
    centres = mosaic_centres(len(planes), step, orientation) if protocol is None else protocol
    private: dict[int, tuple[str, object]] = {0x00291020: ("OB", bytes(8) + protocol_text(centres))} if centres else {}
    private |= {0x0019100A: ("US", len(planes))} if count else {}
    private |= {0x00290010: ("LO", "SIEMENS CSA HEADER"), 0x00291010: ("OB", image_header(header))} if header else {}
    corner = (0, 0, 30) - 18 * np.add(orientation[:3], orientation[3:])
    facts: dict[str, Any] = {"Manufacturer": "SIEMENS", "ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}
    facts |= {"ImagePositionPatient": corner.tolist(), "SpacingBetweenSlices": 3}
    mosaic = tiles.reshape(3, 3, 8, 8).transpose(0, 2, 1, 3).reshape(1, 24, 24)
    save_series(folder, number, mosaic, orientation=orientation, private=private, **(facts | tags))
