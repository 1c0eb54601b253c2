"""DICOM studies that pydicom writes, and public series beside what dcm2niix makes of them."""

import json
import re
import shutil

import nibabel
import numpy as np
import pydicom
import pytest

from dicom_series import AXIAL, CORONAL, SAGITTAL, mosaic_centres, save_mosaic, save_series
from format_tools import describe, volume

pytestmark = pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")


@pytest.mark.parametrize("packed", [False, True])
def test_a_series_lies_where_its_headers_say(voxmill, tmp_path, packed):
    planes = volume((5, 8, 6), "i2")
    save_series(tmp_path / "study" / "a" / "b", 3, planes, packed=packed, RescaleSlope=2, RescaleIntercept=-7)
    voxmill("convert", "study", "study/a.nii")
    image = nibabel.as_closest_canonical(nibabel.load(tmp_path / "study" / "a.nii"))
    np.testing.assert_array_equal(image.get_fdata().T, 2.0 * planes[:, ::-1, ::-1] - 7)
    np.testing.assert_allclose(image.affine[:3], [[1.5, 0, 0, -3], [0, 1.5, 0, -4.5], [0, 0, 3, -7.5]], atol=1e-5)
    assert describe(voxmill, "study/a.nii")["slice_thickness_mm"] == 4


def test_series_are_listed_and_chosen(voxmill, tmp_path):
    save_series(tmp_path / "study", 12, volume((5, 8, 6), "i2"), "t1 mprage")
    save_series(tmp_path / "study", 3, volume((4, 8, 6), "i2"))
    (tmp_path / "study" / "logo.png").write_bytes(b"")
    assert "2 series: 3 't2_haste'; 12 't1_mprage'" in voxmill("info", "study", status=3).stderr
    for name, depth in (("study:3", 4), ("study/:12", 5), ("study:T1 mprage", 5), ("study/IM3_1", 1)):
        assert describe(voxmill, name)["size"][2] == depth
    assert "no series '4'" in voxmill("info", "study:4", status=3).stderr


def test_nothing_of_the_patient_goes_on_or_stays_behind(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"))
    (tmp_path / "temporary").mkdir()
    for name in ("a.nii", "a.tif", "a.nrrd"):
        where = dict.fromkeys(("TMPDIR", "TEMP"), str(tmp_path / "temporary"))
        done = voxmill("convert", "study", name, "--report", f"{name}.json", env=where)
        said = (tmp_path / name).read_bytes() + (tmp_path / f"{name}.json").read_bytes() + done.stderr.encode()
        assert b"private" not in said.lower()
        assert b"123456" not in said
    assert not list((tmp_path / "temporary").iterdir())


def test_a_missing_slice_is_never_passed_over(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"), places=[0, 1, 2, 4, 5])
    assert "unevenly spaced" in voxmill("info", "study", status=3).stderr


def test_uneven_slices_are_interpolated_only_on_request(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"), places=[0, 1, 2, 4, 5])
    assert re.search("by 3 to 6 mm.*give study:3/even", voxmill("info", "study", status=3).stderr)
    assert "give study:3/0/even" in voxmill("info", "study:3/0", status=3).stderr
    assert all("interpolated" in voxmill("info", f"study:{name}/even").stderr for name in ("3", "3/0", "t2 haste"))


def stating(slices):
    return {"NumberOfSlices": slices} if slices else {}


@pytest.mark.parametrize(
    ("places", "stated", "words"),
    [
        ([0, 1, 2, 3, 0, 1, 2], 0, "lacks slices of some"),
        ([0, 1, 2, 3, 0, 1, 2, 3, 0], 0, "whole volumes of 3 slices"),
        ([0, 1, 3, 4, 0, 1, 2, 4], 5, "whole volumes of 4 slices"),
        ([0, 1, 3, 4, 0, 1, 3, 4], 0, "unevenly spaced, by"),
        ([0, 1, 2, 3, 4, 5, 6, 7], 4, "whole volumes of 4 slices"),
        ([0, 1, 2, 0, 1, 1], 0, "lacks slices of some"),
    ],
)
@pytest.mark.parametrize("name", ["study", "study:3"])
def test_files_that_make_no_whole_volumes_are_refused(voxmill, tmp_path, places, stated, words, name):
    save_series(tmp_path / "study", 3, volume((len(places), 8, 6), "i2"), places=places, **stating(stated))
    assert words in voxmill("info", name, status=3).stderr


@pytest.mark.parametrize("volumes", [1, 3])
@pytest.mark.parametrize("stated", [0, 5])
def test_even_slices_open_and_fewer_than_stated_are_reported(voxmill, tmp_path, volumes, stated):
    planes = volume((4 * volumes, 8, 6), "i2")
    save_series(tmp_path / "study", 3, planes, places=[0, 1, 2, 3] * volumes, **stating(stated))
    assert ("only a part of the scan" in voxmill("convert", "study", "a.nii").stderr) == bool(stated)
    image = nibabel.as_closest_canonical(nibabel.load(tmp_path / "a.nii"))
    np.testing.assert_array_equal(image.get_fdata().T.reshape(planes.shape), planes[:, ::-1, ::-1])
    assert image.affine[2, 2:] == pytest.approx([3, -1.5 * len(planes)])


MATRIX = {"AcquisitionMatrix": [8, 0, 0, 8]}
STEPS = {"NumberOfPhaseEncodingSteps": 8}  # dcm2niix guesses the tiles from either


@pytest.mark.parametrize("step", [3, -3])
@pytest.mark.parametrize("hint", [MATRIX, STEPS, {"count": True}])
def test_a_mosaic_without_its_image_header_follows_the_protocol(voxmill, tmp_path, step, hint):
    planes = volume((7, 8, 8), "i2")
    save_mosaic(tmp_path / "study", 3, planes, step, **hint)
    for name in ("study", "study:3", "study/IM3_1"):
        voxmill("convert", name, "a.nii", "--force")
        image = nibabel.load(tmp_path / "a.nii", mmap=False)
        np.testing.assert_array_equal(image.get_fdata().T, planes[:, ::-1])
        np.testing.assert_allclose(image.affine[:3], [[-1.5, 0, 0, 6], [0, 1.5, 0, -4.5], [0, 0, step, 30]], atol=1e-5)


def stated_in_header(step, orientation=AXIAL):
    normal = np.sign(step) * np.cross(orientation[:3], orientation[3:])
    return {"NumberOfImagesInMosaic": [7], "SliceNormalVector": normal.tolist()}


def assert_tiles_lie_at(path, planes, centres, orientation):
    """Looks each pixel up at its place in the scanner, so the order of the stored axes does not matter."""
    image = nibabel.load(path)
    z, y, x = np.indices(planes.shape).reshape(3, -1, 1)
    places = np.array(centres)[z[:, 0]] + 1.5 * (x - 4) * orientation[:3] + 1.5 * (y - 4) * orientation[3:]
    assert image.shape == planes.shape[::-1]
    for affine in (image.get_sform(), image.get_qform()):
        indices = nibabel.affines.apply_affine(np.linalg.inv(affine), places * (-1, -1, 1))
        np.testing.assert_allclose(indices, indices.round().clip(0), atol=1e-4)
        np.testing.assert_array_equal(image.get_fdata()[tuple(indices.round().astype(int).T)], planes.ravel())


@pytest.mark.parametrize("step", [3, -3])
@pytest.mark.parametrize("orientation", [AXIAL, CORONAL, SAGITTAL])
@pytest.mark.parametrize("evidence", ["protocol", "protocol and count", "header", "header, renumbered", "both"])
def test_each_tile_of_a_mosaic_lies_where_it_was_scanned(voxmill, tmp_path, step, orientation, evidence):
    header = stated_in_header(step, orientation)
    options = {
        "protocol": MATRIX,
        "protocol and count": {"count": True},
        "header": {"header": header, "protocol": []},
        "header, renumbered": {"header": header | {"ProtocolSliceNumber": [6]}},
        "both": {"header": header},
    }[evidence]
    save_mosaic(tmp_path / "study", 3, planes := volume((7, 8, 8), "i2"), step, orientation=orientation, **options)
    assert "warning" not in voxmill("convert", "study", "a.nii").stderr
    assert_tiles_lie_at(tmp_path / "a.nii", planes, mosaic_centres(7, step, orientation), orientation)


def test_the_image_header_stands_where_the_protocol_has_one_slab(voxmill, tmp_path):
    planes = volume((7, 8, 8), "i2")
    save_mosaic(tmp_path / "study", 3, planes, -3, header=stated_in_header(-3), protocol=[[0, 0, 21]])
    voxmill("convert", "study", "a.nii")
    assert_tiles_lie_at(tmp_path / "a.nii", planes, mosaic_centres(7, -3), AXIAL)


@pytest.mark.parametrize("step", [3, -3])
def test_tiles_that_hold_pixels_are_never_dropped_and_follow_the_protocol(voxmill, tmp_path, step):
    planes = volume((9, 8, 8), "i2")
    save_mosaic(tmp_path / "study", 3, planes, step, protocol=mosaic_centres(7, step), **MATRIX)
    assert "protocol has 7 slices" in voxmill("convert", "study", "a.nii").stderr
    assert_tiles_lie_at(tmp_path / "a.nii", planes, mosaic_centres(9, step), AXIAL)


@pytest.mark.parametrize("step", [3, -3])
def test_united_imaging_s_mosaic_needs_the_positions_of_its_tiles(voxmill, tmp_path, step):
    planes, centres = volume((7, 8, 8), "i2"), mosaic_centres(7, step)
    save_mosaic(tmp_path / "study", 3, planes, step, protocol=[], Manufacturer="UIH", ImagePositionPatient=[-6, -6, 30])
    data = pydicom.dcmread(path := tmp_path / "study" / "IM3_1")
    data.add_new(0x00651050, "DS", 7)
    data.save_as(path)
    assert "does not state the order" in voxmill("info", "study", status=3).stderr
    data.add_new(0x00651051, "SQ", [pydicom.Dataset() for _ in centres])
    for tile, centre in zip(data[0x00651051].value, centres, strict=True):
        tile.ImagePositionPatient = [-6, -6, centre[2]]
    data.save_as(path)
    voxmill("convert", "study", "a.nii")
    assert_tiles_lie_at(tmp_path / "a.nii", planes, centres, AXIAL)


NO_FIT = "a protocol whose slices are not its tiles"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (MATRIX | {"protocol": []}, "the number and the order of its slices, and has no protocol"),
        (STEPS | {"protocol": []}, "the number and the order of its slices, and has no protocol"),
        ({"count": True, "protocol": []}, "state the order of its slices, and has no protocol"),
        ({"header": stated_in_header(3) | {"SliceNormalVector": []}, "protocol": []}, "state the order of its"),
        ({}, NO_FIT),
        (MATRIX | {"SpacingBetweenSlices": 4}, NO_FIT),
        (MATRIX | {"protocol": mosaic_centres(4, 3)}, NO_FIT),
        (MATRIX | {"protocol": mosaic_centres(10, 3)}, NO_FIT),
        (MATRIX | {"protocol": [[0, 0, z] for z in (30, 33, 36, 40, 42, 45, 48)]}, NO_FIT),
        ({"count": True, "protocol": mosaic_centres(6, 3)}, NO_FIT),
        ({"count": True, "protocol": mosaic_centres(8, 3)[1:]}, NO_FIT),
        ({"header": stated_in_header(-3)}, "opposite orders"),
        ({"header": stated_in_header(3), "Manufacturer": ""}, "does not name Siemens"),
    ],
)
def test_a_mosaic_that_can_only_be_guessed_is_refused(voxmill, tmp_path, options, words):
    save_mosaic(tmp_path / "study", 3, volume((7, 8, 8), "i2"), 3, **options)
    save_mosaic(tmp_path / "study", 4, volume((7, 8, 8), "i2"), 3, header=stated_in_header(3), protocol=[])
    assert words in voxmill("info", "study:3", status=3).stderr
    assert describe(voxmill, "study:4")["size"][:3] == [8, 8, 7]


def test_damage_and_a_missing_program_are_named(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((1, 80, 60), "i2"))
    assert "needs the program" in voxmill("info", "study", status=3, env={"VOXMILL_DCM2NIIX": "absent"}).stderr
    path = tmp_path / "study" / "IM3_1"
    path.write_bytes(path.read_bytes()[:-1000])
    assert "damaged" in voxmill("info", "study", status=3).stderr


def test_reconstruct_takes_a_study_s_stacks(vx, voxmill, tmp_path):
    z, y, x = np.ogrid[-21:21:3, -21:21:1.5, -21:21:1.5]
    ball = (1000 * np.exp(-(x * x + y * y + z * z) / 150)).astype("i2")
    for number, orientation in enumerate((AXIAL, CORONAL, SAGITTAL), 2):
        save_series(tmp_path / "study", number, ball, orientation=orientation)
    save_series(tmp_path / "study", 1, ball[:3], "localizer")
    save_series(tmp_path / "study", 5, ball, "t1", EchoTime=4)
    said = voxmill("reconstruct", "-i", "study", "-o", "a.nii", "--resolution", 2).stderr
    assert "leaving out the series 1" in said
    assert "another echo time" in said
    assert said.count("4 mm thick, as its header says") == 3
    voxmill("reconstruct", "-i", "study:2", "study:3", "study:4", "-o", "b.nii", "--resolution", 2)
    voxmill("compare", "a.nii", "b.nii")
    vx.reconstruct(tmp_path / "study", path=tmp_path / "c.nii", resolution=2)
    voxmill("compare", "a.nii", "c.nii")


def test_public_series_equal_dcm2niix_s(voxmill, tmp_path, shared_data):
    folder = shared_data / "vendor" / "dicom"
    for name, outputs in json.loads((folder / "expected.json").read_text()).items():
        voxmill("convert", folder / name, f"{name}.nii")
        ours, theirs = nibabel.load(tmp_path / f"{name}.nii"), nibabel.load(folder / next(iter(outputs)))
        np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), rtol=1e-6)
        order = -1 if name == "mosaic_siemens" else 1  # dcm2niix's guess is wrong, as the next test shows
        np.testing.assert_allclose(ours.affine, theirs.affine * (1, 1, order, 1), atol=1e-3)
        assert ours.header.get_zooms() == pytest.approx(theirs.header.get_zooms(), rel=1e-5)


def test_the_public_mosaic_s_slices_lie_where_the_scanner_put_them(voxmill, tmp_path, shared_data):
    """Its anonymiser removed the image header. The protocol has 50 slices, whose images are numbered from the top."""
    folder = shared_data / "vendor" / "dicom" / "mosaic_siemens"
    protocol = pydicom.dcmread(min(folder.iterdir()))[0x00291020].value.decode("latin-1")
    assert re.search(r"sSliceArray.ucImageNumbTra += 0x1", protocol)
    centres = np.array(re.findall(r"asSlice\[\d+\]\.sPosition\.d\w+ += (\S+)", protocol), float).reshape(50, 3)
    voxmill("convert", folder, "a.nii")
    found = nibabel.affines.apply_affine(nibabel.load(tmp_path / "a.nii").affine, [(40, 39, z) for z in range(50)])
    np.testing.assert_allclose(found * (-1, -1, 1), centres[::-1], atol=1e-3)


def test_two_patients_are_never_reconstructed_as_one(voxmill, tmp_path):
    save_series(tmp_path / "study", 2, volume((5, 8, 6), "i2"))
    save_series(tmp_path / "study", 3, volume((5, 8, 6), "i2"), PatientID="PRIVATE8")
    said = voxmill("reconstruct", "-i", "study", "-o", "a.nii", status=3).stderr
    assert "more than one study or patient" in said
    assert "PRIVATE" not in said


def test_one_uneven_series_does_not_taint_the_others(voxmill, tmp_path):
    for number, places in ((2, ()), (3, [0, 1, 2, 4, 5]), (4, ())):
        save_series(tmp_path / "study", number, volume((5, 8, 6), "i2"), places=places)
    assert not voxmill("info", "study:2").stderr + voxmill("info", "study:4").stderr
    assert "unevenly spaced" in voxmill("info", "study:3", status=3).stderr


def test_a_series_that_dcm2niix_gives_up_does_not_taint_the_others(voxmill, tmp_path):
    for number in range(2, 8):
        save_series(tmp_path / "study", number, volume((7, 8, 6), "i2"), places=[0, 1, 2, 3, 0, 1, 2] * (number % 2))
    assert [describe(voxmill, f"study:{number}")["size"][2] for number in (2, 4, 6)] == [7, 7, 7]


@pytest.mark.linux
def test_an_error_within_another_line_of_dcm2niix_s_hides_no_file(voxmill, tmp_path):
    save_series(tmp_path / "study", 3, volume((8, 8, 6), "i2"), places=[0, 1, 2, 3] * 2)
    program = tmp_path / "interrupted"
    program.write_text('#!/bin/sh\ndcm2niix "$@" | sed "s/ img 3 / img Error: Check sorted order\\n3 /"\n')
    program.chmod(0o700)
    voxmill("convert", "study", "a.nii", env={"VOXMILL_DCM2NIIX": str(program)})
    assert nibabel.load(tmp_path / "a.nii").shape == (6, 8, 4, 2)


def test_a_series_that_was_acquired_in_3d_is_no_stack(voxmill, tmp_path):
    save_series(tmp_path / "study", 2, volume((5, 8, 6), "i2"), MRAcquisitionType="3D")
    said = voxmill("reconstruct", "-i", "study", "-o", "a.nii", status=3).stderr
    assert "acquired in 3D" in said
    assert "no stack of 2D slices" in said
