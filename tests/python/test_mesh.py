"""Surfaces of labels: closed, facing outwards, in their place, and alike in each format."""

from collections import Counter

import numpy as np
import pytest

BALL = np.linalg.norm(np.indices((25, 25, 25)) - 12, axis=0) < 10


def read_obj(path):
    points, groups = [], {}
    for word, *rest in map(str.split, path.read_text().splitlines()):
        if word == "v":
            points.append(list(map(float, rest)))
        elif word == "g":
            faces = groups.setdefault(rest[0], [])
        elif word == "f":
            faces.append([int(index) - 1 for index in rest])
    return np.array(points), [np.array(faces) for faces in groups.values()]


def enclosed(triangles):
    return np.linalg.det(triangles.astype(float)).sum() / 6


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 9, 8), (2, 1, 1)])
def test_each_label_has_a_closed_surface_that_faces_outwards(vx, tmp_path, shape):
    labels = np.random.default_rng(0).integers(0, 4, shape, "u2")
    vx.mesh(labels, tmp_path / "cells.obj")
    points, groups = read_obj(tmp_path / "cells.obj")
    assert len(groups) == len(np.unique(labels[labels > 0]))
    for faces in groups:
        edges = Counter((face[i], face[i - 1]) for face in faces.tolist() for i in range(3))
        assert all(count == edges[b, a] for (a, b), count in edges.items())
        assert enclosed(points[faces]) > 0


def test_a_ball_keeps_its_volume_and_place_in_every_format(vx, tmp_path):
    for ending in ("obj", "stl", "ply"):
        vx.mesh(BALL, tmp_path / f"ball.{ending}", voxel_size=(2, 1, 0.5), unit="um")
    points, (faces,) = read_obj(tmp_path / "ball.obj")
    assert enclosed(points[faces]) == pytest.approx(BALL.sum(), 0.02)
    np.testing.assert_allclose(points.mean(0), (6, 12, 24), atol=1e-3)
    stl = np.frombuffer(
        (tmp_path / "ball.stl").read_bytes(), [("normal", "<3f4"), ("at", "<(3,3)f4"), ("", "u2")], offset=84
    )
    np.testing.assert_allclose(stl["at"], points[faces], atol=1e-4)
    body = (tmp_path / "ball.ply").read_bytes().split(b"end_header\n")[1]
    vertices = np.frombuffer(body, "<3f4", len(points))
    ply = np.frombuffer(body, [("count", "u1"), ("at", "<3u4"), ("label", "<u4")], offset=vertices.nbytes)
    np.testing.assert_allclose(vertices[ply["at"]], points[faces], atol=1e-4)
    assert set(ply["label"]) == {1}


def test_a_mirrored_world_still_faces_outwards(vx, tmp_path):
    vx.Volume(BALL, voxel_size=1, unit="mm").write(tmp_path / "ball.nii")
    vx.Volume(tmp_path / "ball.nii").flip("x").mesh(tmp_path / "ball.obj")
    points, (faces,) = read_obj(tmp_path / "ball.obj")
    assert enclosed(points[faces]) == pytest.approx(BALL.sum(), 0.02)
