"""Untidy DICOM studies, and those that dcm2niix misplaces or misreads."""

import shutil
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest

from dicom_series import AXIAL, CORONAL, SAGITTAL, mosaic_centres, save_mosaic, save_series
from format_tools import assert_reads, describe, volume

pytestmark = pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")


def edit(path, **tags):
    data = pydicom.dcmread(path)
    data.update(tags)
    data.save_as(path)


def values_of(path):
    """As the files of an axial series hold them."""
    return nibabel.load(path).get_fdata().T[..., ::-1, :]


@pytest.mark.parametrize("echoes", [2, 11, 17])
def test_every_echo_is_listed_and_opens(voxmill, tmp_path, echoes):
    planes = volume((echoes, 2, 8, 6), "i2")
    for echo in range(echoes):
        tags = {"EchoNumbers": echo + 1, "EchoTime": 5 * (echo + 1)}
        save_series(tmp_path / "study" / str(echo), 8, planes[echo], "field map", **tags)
    assert f"makes {echoes} volumes" in voxmill("info", "study", status=3).stderr
    save_series(tmp_path / "study", 9, planes[0], "phase", EchoNumbers=2)
    assert f"8 'field_map' ({echoes} volumes); 9 'phase'" in voxmill("info", "study", status=3).stderr
    last = sorted(map(str, range(1, echoes + 1))).index(str(echoes))
    for name, expected in ((f"study:field map/{last}", planes[-1]), ("study:8/0", planes[0]), ("study:9", planes[0])):
        voxmill("convert", name, "a.nii", "--force")
        np.testing.assert_array_equal(values_of(tmp_path / "a.nii"), expected)


def test_a_field_map_is_of_the_same_study(voxmill, tmp_path):
    save_series(tmp_path / "study", 2, volume((3, 8, 6), "i2"))
    save_series(tmp_path / "study", 3, volume((3, 8, 6), "i2"), EchoNumbers=2)
    assert "no stack of 2D slices" in voxmill("reconstruct", "-i", "study", "-o", "a.nii", status=3).stderr


def test_series_with_one_identifier_are_told_apart(voxmill, tmp_path):
    for number in (2, 3, 4):
        save_series(tmp_path / "study", number, volume((number, 8, 6), "i2"), SeriesInstanceUID="1.2.9")
    assert [describe(voxmill, f"study:{number}")["size"][2] for number in (2, 3, 4)] == [2, 3, 4]


def test_mosaics_with_one_number_each_follow_their_own_headers(voxmill, tmp_path):
    header = {"NumberOfImagesInMosaic": [7], "SliceNormalVector": [0, 0, 1]}
    kinds = {
        "a": {"step": 3, "header": header, "protocol": []},
        "b": {"step": -3, "count": True},
        "c": {"step": -3, "count": True, "protocol": []},
    }
    for index, (name, options) in enumerate(kinds.items()):
        identifier = f"1.2.5.{index}"
        save_mosaic(
            tmp_path / "study" / name, 5, volume((7, 8, 8), "i2"), name=name, SeriesInstanceUID=identifier, **options
        )
    for part, step in enumerate((3, -3)):
        voxmill("convert", f"study:5/{part}", f"{part}.nii")
        centres = nibabel.affines.apply_affine(
            nibabel.load(tmp_path / f"{part}.nii").affine, [(4, 3, z) for z in range(7)]
        )
        np.testing.assert_allclose(centres, mosaic_centres(7, step), atol=1e-3)
    assert "does not state the order" in voxmill("info", "study:5/2", status=3).stderr


def test_a_run_whose_volumes_are_numbered_as_series_is_one(voxmill, tmp_path):
    planes = volume((3, 4, 8, 6), "i2")
    tags = {"Manufacturer": "Siemens", "SoftwareVersions": "syngo MR XA30", "SeriesInstanceUID": "1.2.5"}
    for time in range(3):
        save_series(tmp_path / "study", 5001 + time, planes[time], **tags)
    voxmill("convert", "study", "a.nii")
    np.testing.assert_array_equal(values_of(tmp_path / "a.nii"), planes)


def tilted(degrees):
    return [1, 0, 0, 0, round(np.cos(np.radians(degrees)), 6), round(np.sin(np.radians(degrees)), 6)]


def save_ramp(folder, places, **options):
    """Each pixel holds a linear function of its position, which this returns for points in NIfTI's coordinates."""
    gradient = np.array([70, 110, 130])
    save_series(folder, 3, np.zeros((len(places), 8, 6), "i2"), places=places, **options)
    y, x = np.mgrid[
        :8,
        :6,
    ][..., None]
    for path in folder.iterdir():
        data = pydicom.dcmread(path)
        along, down = np.reshape(data.ImageOrientationPatient, (2, 3))
        points = data.ImagePositionPatient + 1.5 * (x * along + y * down)
        edit(path, PixelData=np.round(points @ gradient).astype("<i2").tobytes())
    return lambda points: points * (-1, -1, 1) @ gradient


@pytest.mark.parametrize("places", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [0, 1, 2, 4, 7], [7, 6, 5, 3, 0]])
@pytest.mark.parametrize(
    ("modality", "orientation", "lean"),
    [
        ("CT", tilted(20), 0.364),
        ("CT", tilted(-20), -0.364),
        ("MR", SAGITTAL, 0),
        ("MR", tilted(30), 0),
        ("MR", AXIAL, 0.2),
    ],
)
def test_tilted_and_uneven_slices_lie_where_their_headers_say(
    cpu, voxmill, tmp_path, places, modality, orientation, lean
):
    ramp = save_ramp(tmp_path / "study", places, orientation=orientation, lean=lean, Modality=modality)
    name = "study:3" if max(places) == 4 else "study:3/even"
    said = voxmill("convert", name, "a.nii").stderr
    assert ("sheared grid" in said, "interpolated" in said) == (lean != 0, max(places) == 7)
    image = nibabel.load(tmp_path / "a.nii")
    assert image.shape == (6, 8, max(places) + 1)
    points = nibabel.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.shape), 0, -1))
    np.testing.assert_allclose(image.get_fdata(), ramp(points), atol=0.6)
    assert_reads(cpu, tmp_path / name, np.asarray(image.dataobj).T)


@pytest.mark.parametrize(("orientation", "acquired"), [(AXIAL, "2D"), (SAGITTAL, "3D"), (CORONAL, "3D")])
def test_rounded_positions_do_not_stretch_the_stack(voxmill, tmp_path, orientation, acquired):
    places = (np.round(0.625 * np.arange(41) + 0.03, 1) / 3).tolist()
    ramp = save_ramp(tmp_path / "study", places, orientation=orientation, MRAcquisitionType=acquired)
    voxmill("convert", "study", "a.nii")
    image = nibabel.load(tmp_path / "a.nii")
    assert sorted(image.header.get_zooms()) == pytest.approx([0.625, 1.5, 1.5])
    points = nibabel.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.shape), 0, -1))
    np.testing.assert_allclose(image.get_fdata(), ramp(points), atol=130 * 0.08)


@pytest.mark.parametrize("steps", [[3.27] * 6 + [3.42] * 6, [0.15] * 6 + [0.3] + [0.15] * 5])
def test_small_differences_of_spacing_are_not_passed_over(voxmill, tmp_path, steps):
    save_series(tmp_path / "study", 3, volume((13, 8, 6), "i2"), places=(np.cumsum([0, *steps]) / 3).tolist())
    assert "unevenly spaced" in voxmill("info", "study", status=3).stderr


@pytest.mark.parametrize("tags", [{"PixelSpacing": [1.2, 1.2]}, {"ImageOrientationPatient": tilted(3)}])
def test_slices_of_another_kind_are_not_stacked(voxmill, tmp_path, tags):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"), Modality="CT", Exposure=200, EchoTime=0)
    edit(tmp_path / "study/IM3_2", **tags)
    assert "different pixel sizes or orientations" in voxmill("info", "study", status=3).stderr


def test_a_pixel_size_that_is_not_stated_is_unknown(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((1, 8, 6), "i2"), PixelSpacing=[1, 1])
    assert describe(voxmill, "study")["voxel_size"][:2] == [1, 1]
    data = pydicom.dcmread(tmp_path / "study/IM3_1")
    del data.PixelSpacing
    data.save_as(tmp_path / "study/IM3_1")
    assert not any((describe(voxmill, "study")["voxel_size"] or [])[:2])


def test_files_that_were_numbered_anew_are_never_mixed_up(voxmill, tmp_path):
    numbers = np.argsort(sorted(range(12), key=lambda index: str(index + 1))) + 1  # as their names sort
    renumbered = {"InstanceNumber": lambda index: int(numbers[index])}
    save_series(tmp_path / "slices", 3, volume((12, 8, 6), "i2"), places=[0, 1, 2, 3] * 3, **renumbered)
    assert "do not follow its slices" in voxmill("info", "slices", status=3).stderr
    for time, number in enumerate((1, 3, 2)):
        tags = {"InstanceNumber": number, "AcquisitionNumber": time + 1}
        save_mosaic(tmp_path / "mosaics" / str(time), 3, volume((7, 8, 8), "i2"), 3, count=True, **tags)
    assert "do not follow its acquisition numbers" in voxmill("info", "mosaics", status=3).stderr


def test_a_name_that_two_visits_share_chooses_neither(voxmill, tmp_path):
    for visit, number, name in (("a", 2, "t1"), ("a", 3, "dwi"), ("b", 3, "t1")):
        tags = {"SeriesInstanceUID": f"1.{ord(visit)}.{number}"}
        save_series(tmp_path / "study" / visit, number, volume((len(name), 8, 6), "i2"), name, **tags)
    said = voxmill("info", "study:t1", status=3).stderr
    assert "more than one series 't1'. It holds 3 series: 2 't1'; 3 'dwi'; 3 't1'" in said
    assert describe(voxmill, "study:dwi")["size"][2] == 3


@pytest.mark.linux
def test_a_warning_without_its_line_end_hides_no_series(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"))
    program = tmp_path / "unended"
    program.write_text('#!/bin/sh\ndcm2niix "$@" | sed "s/^\t[0-9]/Warning: this or direct fieldmapping.&/"\n')
    program.chmod(0o700)
    voxmill("info", "study:3", env={"VOXMILL_DCM2NIIX": str(program)})


def test_slices_off_their_line_are_refused(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"), lean=0.3)
    position = pydicom.dcmread(tmp_path / "study/IM3_3").ImagePositionPatient
    edit(tmp_path / "study/IM3_3", ImagePositionPatient=[position[0] + 0.5, *position[1:]])
    assert "do not lie along one line" in voxmill("info", "study", status=3).stderr


@pytest.mark.parametrize("places", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_slice_times_are_in_the_order_of_the_planes(voxmill, tmp_path, places):
    tags = {"Manufacturer": "SIEMENS", "RepetitionTime": 2000, "AcquisitionTime": lambda index: f"{120000 + index / 2}"}
    save_series(tmp_path / "study", 3, volume((8, 8, 6), "i2"), places=places * 2, **tags)
    assert describe(voxmill, "study")["slice_times"] == pytest.approx(np.argsort(places) / 2)


@pytest.mark.parametrize("bits", [12, 13])
@pytest.mark.parametrize("extended", [False, True])
def test_signed_values_of_fewer_bits_keep_their_sign(voxmill, tmp_path, bits, extended):
    planes = np.linspace(-(1 << bits - 1), (1 << bits - 1) - 1, 96).astype("i2").reshape(2, 8, 6)
    save_series(tmp_path / "study", 3, planes, bits=bits, RescaleSlope=2, RescaleIntercept=1)
    for index, plane in enumerate(() if extended else planes):
        edit(tmp_path / f"study/IM3_{2 - index}", PixelData=(plane & (1 << bits) - 1).tobytes())
    voxmill("convert", "study", "a.nii")
    np.testing.assert_array_equal(values_of(tmp_path / "a.nii"), 2 * planes + 1)


def test_compressed_frames_are_right_or_refused(voxmill, tmp_path):
    planes = volume((1, 3, 8, 6), "i2")
    save_series(tmp_path / "study", 3, planes[:, 0])
    data = pydicom.dcmread(tmp_path / "study/IM3_1")
    data.set_pixel_data(planes[0], "MONOCHROME2", 16)
    data.compress(pydicom.uid.RLELossless)
    data.save_as(tmp_path / "a.dcm")
    version = subprocess.run(["dcm2niix", "--version"], capture_output=True, text=True).stdout.split(".")[-1]
    if int(version) < 20250505:
        assert "compress" in voxmill("convert", "a.dcm", "a.nii", status=3).stderr
    else:
        voxmill("convert", "a.dcm", "a.nii")
        np.testing.assert_array_equal(values_of(tmp_path / "a.nii"), planes[0])


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "a palette"),
        (
            {
                "PhotometricInterpretation": "RGB",
                "SamplesPerPixel": 3,
                "PlanarConfiguration": 0,
                "PixelData": bytes(576),
            }
            | {"BitsAllocated": 32, "BitsStored": 32, "HighBit": 31},
            "more than 8 bits",
        ),
    ],
)
def test_colours_that_would_be_misread_are_refused(voxmill, tmp_path, tags, words):
    save_series(tmp_path / "study", 3, volume((1, 8, 6), "i2"))
    edit(tmp_path / "study/IM3_1", **tags)
    assert words in voxmill("info", "study", status=3).stderr


@pytest.mark.parametrize("start", [b"II*\0\x08\0\0\0", (348).to_bytes(4, "little")])
def test_the_free_bytes_at_the_start_do_not_decide_the_format(voxmill, tmp_path, start):
    save_series(tmp_path / "study", 3, volume((1, 8, 6), "i2"))
    (tmp_path / "a.dcm").write_bytes(start + (tmp_path / "study/IM3_1").read_bytes()[len(start) :])
    assert describe(voxmill, "a.dcm")["format"] == "DICOM"


def test_a_screenshot_beside_the_folders_is_not_the_study(voxmill, tmp_path):
    save_series(tmp_path / "study" / "a", 3, volume((5, 8, 6), "i2"))
    voxmill("phantom", "study/screen.tif", "--size", "20,10,1")
    assert describe(voxmill, "study")["size"][:3] == [6, 8, 5]


def test_an_empty_last_file_is_reported(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"))
    (tmp_path / "study/IM3_1").write_bytes(b"")
    assert "has an empty file" in voxmill("info", "study").stderr
