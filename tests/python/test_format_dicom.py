"""DICOM studies that pydicom writes, and public series beside what dcm2niix makes of them."""

import json
import shutil

import nibabel
import numpy as np
import pytest

from dicom_series import AXIAL, CORONAL, SAGITTAL, save_series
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
        np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
        assert ours.header.get_zooms() == pytest.approx(theirs.header.get_zooms(), rel=1e-5)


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


def test_a_series_that_was_acquired_in_3d_is_no_stack(voxmill, tmp_path):
    save_series(tmp_path / "study", 2, volume((5, 8, 6), "i2"), MRAcquisitionType="3D")
    said = voxmill("reconstruct", "-i", "study", "-o", "a.nii", status=3).stderr
    assert "acquired in 3D" in said
    assert "no stack of 2D slices" in said
