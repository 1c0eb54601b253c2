"""Where Zarr images lie and what else they say, against the OME-Zarr specification."""

import json

import numpy as np
import pytest

from format_tools import assert_voxel_size, describe, volume

zarr = pytest.importorskip("zarr")
nibabel = pytest.importorskip("nibabel")


def save(path, scale, translation=None, unit="micrometer", attributes=None, version=2, **about):
    names = "czyx"[-len(scale) :]
    axes = [{"name": name} | ({"unit": unit} if name != "c" else {}) for name in names]
    steps = [{"type": "scale", "scale": scale}]
    steps += [{"type": "translation", "translation": translation}] if translation else []
    image = {"version": "0.4", "axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]} | about
    stated = {"multiscales": [image]} | (attributes or {})
    group = zarr.create_group(path, zarr_format=version, attributes=stated if version == 2 else {"ome": stated})
    group.create_array("0", data=volume((2, 4, 5, 6)[-len(scale) :]))


def attributes_of(path):
    return json.loads((path / ".zattrs").read_text())


def steps_of(attributes, level=0):
    return attributes["multiscales"][0]["datasets"][level]["coordinateTransformations"]


def save_scan(path, matrix, labels=False):
    image = nibabel.Nifti1Image(volume((8, 8, 8), "u1"), np.array([*matrix, [0, 0, 0, 1]], float))
    image.header.set_xyzt_units("mm")
    image.header.set_intent("label" if labels else "none")
    image.to_filename(path)
    return image.affine


@pytest.mark.parametrize("translation", [None, [0, 0, 0], [3, 2, 1]], ids=str)
def test_a_translation_is_read_and_written_as_stated(voxmill, tmp_path, translation):
    save(tmp_path / "a.zarr", [3, 2, 1], translation)
    voxmill("convert", "a.zarr", "b.zarr")
    assert steps_of(attributes_of(tmp_path / "b.zarr")) == steps_of(attributes_of(tmp_path / "a.zarr"))
    matrix = describe(voxmill, "b.zarr")["matrix"]
    assert (matrix and [row[3] for row in matrix][::-1]) == translation


def test_the_first_releases_translation_of_zero_is_no_placement(voxmill, tmp_path):
    save(tmp_path / "a.zarr", [3, 2, 1], [0, 0, 0], name="image", type="mean")
    assert describe(voxmill, "a.zarr")["matrix"] is None


def test_a_negative_scale_runs_backwards(voxmill, tmp_path):
    save(tmp_path / "a.zarr", [-3, 2, 1], [9, 0, 0])
    assert describe(voxmill, "a.zarr")["matrix"] == [[1, 0, 0, 0], [0, 2, 0, 0], [0, 0, -3, 9]]


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("first_row", [[2, 0, 0, 90], [-2, 0, 0, 90], [-1.9, 0.5, 0, 90]], ids=str)
def test_every_level_is_placed_alike(voxmill, tmp_path, first_row, labels):
    matrix = save_scan(tmp_path / "a.nii", [first_row, [0, 2, 0, -126], [0, 0, 2, -72]], labels)
    voxmill("convert", "a.nii", "a.zarr", "--pyramid", 3)
    for level, factor in enumerate([1, 2, 4]):
        to_first = np.diag([factor, factor, factor, 1.0])
        to_first[:3, 3] = 0 if labels else (factor - 1) / 2
        np.testing.assert_allclose(describe(voxmill, f"a.zarr/{level}")["matrix"], (matrix @ to_first)[:3], atol=1e-5)
    assert ("image-label" in attributes_of(tmp_path / "a.zarr")) == labels


def test_a_corrected_scale_or_translation_wins_over_our_key(voxmill, tmp_path):
    save_scan(tmp_path / "a.nii", [[-2, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72]])
    voxmill("convert", "a.nii", "a.zarr")
    attributes = attributes_of(tmp_path / "a.zarr")
    steps_of(attributes)[0]["scale"] = [5, 4, 3]
    (tmp_path / "a.zarr/.zattrs").write_text(json.dumps(attributes))
    assert describe(voxmill, "a.zarr")["matrix"] == [[-3, 0, 0, 90], [0, 4, 0, -126], [0, 0, 5, -72]]
    steps_of(attributes).append({"type": "translation", "translation": [7, 8, 9]})
    (tmp_path / "a.zarr/.zattrs").write_text(json.dumps(attributes))
    assert describe(voxmill, "a.zarr")["matrix"] == [[3, 0, 0, 9], [0, 4, 0, 8], [0, 0, 5, 7]]


@pytest.mark.parametrize(("stated", "factor", "unit"), [("picometer", 0.01, "angstrom"), ("decimeter", 0.1, "m")])
def test_any_si_unit(voxmill, tmp_path, stated, factor, unit):
    save(tmp_path / "a.zarr", [300, 200, 100], unit=stated)
    assert_voxel_size(voxmill, "a.zarr", np.array([100, 200, 300]) * factor, unit)


def test_a_plain_array_follows_the_conventions_of_hdf5(voxmill, tmp_path):
    stated = {"voxel_size": [40, 4, 5], "offset": [80, 8, 0], "units": ["nm"] * 3, "axis_names": ["c^", "z", "y", "x"]}
    zarr.create_array(tmp_path / "a.zarr", data=volume((2, 3, 4, 5)), attributes=stated | {"lab": {"room": 7}})
    voxmill("convert", "a.zarr", "b.zarr")
    assert_voxel_size(voxmill, "b.zarr", [5, 4, 40], "nm")
    assert steps_of(attributes_of(tmp_path / "b.zarr"))[1]["translation"] == [0, 80, 8, 0]
    assert attributes_of(tmp_path / "b.zarr")["lab"] == {"room": 7}


CHANNELS = [
    {"label": 'DAPI "µ"', "color": "0000FF", "window": {"min": 0, "max": 4095, "start": 90, "end": 800}},
    {"label": "GFP", "color": "00FF00", "window": {"min": 0, "max": 4095, "start": 10, "end": 300}},
]


@pytest.mark.parametrize("version", [2, 3])
def test_channels_keep_their_windows_within_the_format(voxmill, tmp_path, version):
    save(tmp_path / "a.zarr", [1, 3, 2, 1], attributes={"omero": {"channels": CHANNELS}}, version=version, name="well")
    voxmill("convert", "a.zarr", "b.zarr", "--region", "1:,:,:")
    attributes = attributes_of(tmp_path / "b.zarr")
    assert (attributes["omero"]["channels"], attributes["multiscales"][0]["name"]) == (CHANNELS, "well")


@pytest.mark.parametrize("ending", [".nii", ".h5", ".mrc"])
def test_a_channel_keeps_its_name_through_other_formats(voxmill, tmp_path, ending):
    save(tmp_path / "a.zarr", [1, 3, 2, 1], attributes={"omero": {"channels": CHANNELS[::-1]}})
    voxmill("convert", "a.zarr", f"b{ending}", "--channel", 1)
    voxmill("convert", f"b{ending}", "c.zarr")
    (channel,) = attributes_of(tmp_path / "c.zarr")["omero"]["channels"]
    assert (channel["label"], channel["color"]) == (CHANNELS[0]["label"], "0000FF")
    assert channel["window"] == {"min": 0, "max": 65535, "start": 0, "end": 65535}


def test_labels_keep_their_colours_but_not_the_path_to_their_image(voxmill, tmp_path):
    colours = [{"label-value": 1, "rgba": [255, 0, 0, 255]}]
    save(tmp_path / "a.zarr", [3, 2, 1], attributes={"image-label": {"colors": colours, "source": {"image": "../../"}}})
    voxmill("convert", "a.zarr", "b.zarr")
    assert attributes_of(tmp_path / "b.zarr")["image-label"] == {"version": "0.4", "colors": colours}
