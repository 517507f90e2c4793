import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pyspatial import PyspatialError, pose_to_matrix
from pyspatial.controls.recipe import builtin_spec, choose_specs
from pyspatial.formats.neoverse import write_neoverse
from pyspatial.formats.trajectory_specs import parse_spec, read_spec
from pyspatial.model.trajectory import Trajectory

EYE = np.eye(4).tolist()


def keyframes(*operations, **keys):
    return {"name": "a", "keyframes": [{"0": [{"static": {}}]}, {"80": list(operations)}], **keys}


def matrices(indices, *frames):
    return {"name": "a", "trajectory": {"frame_indices": indices, "frame_matrices": list(frames)}}


@pytest.mark.parametrize(
    ("move", "turn_deg", "shift"),
    [
        ("orbit_left", [0, 15, 0], [-0.258819, 0, 0.034074]),
        ("orbit_right", [0, -15, 0], [0.258819, 0, 0.034074]),
        ("tilt_up", [15, 0, 0], [0, 0, 0]),
        ("tilt_down", [-15, 0, 0], [0, 0, 0]),
        ("pan_left", [0, -15, 0], [0, 0, 0]),
        ("pan_right", [0, 15, 0], [0, 0, 0]),
        ("move_left", [0, 0, 0], [-0.1, 0, 0]),
        ("move_right", [0, 0, 0], [0.1, 0, 0]),
        ("push_in", [0, 0, 0], [0, 0, 0.1]),
        ("pull_out", [0, 0, 0], [0, 0, -0.1]),
        ("boom_up", [0, 0, 0], [0, -0.1, 0]),
        ("boom_down", [0, 0, 0], [0, 0.1, 0]),
    ],
)
def test_each_move_turns_and_shifts_evenly(move, turn_deg, shift):
    poses, along = builtin_spec(move).poses, np.linspace(0, 1, 81)[:, None]
    np.testing.assert_allclose(poses[:, :3], along * shift, atol=1e-6)
    np.testing.assert_allclose(Rotation.from_quat(poses[:, 3:]).as_rotvec(degrees=True), along * turn_deg, atol=1e-9)


def test_the_moves_and_specs_are_neoverses(real_data):
    folder = real_data / "neoverse"
    predefined, expected = np.load(folder / "predefined.npz"), np.load(folder / "specs_expected.npz")
    for move in predefined:
        np.testing.assert_allclose(pose_to_matrix(builtin_spec(move).poses), predefined[move], rtol=0, atol=1e-6)
    for name in expected:
        spec = read_spec(folder / f"specs/{name}.json")
        np.testing.assert_allclose(pose_to_matrix(spec.poses), expected[name], rtol=0, atol=1e-6)
        np.testing.assert_array_equal(parse_spec(spec.document, name).poses, spec.poses)


def test_operations_multiply_on_the_right_and_omitted_parameters_are_written_out():
    spec = parse_spec(keyframes({"pan_right": {}}, {"push_in": {"distance": 2}}), "spec")
    np.testing.assert_allclose(spec.poses[-1, :3], [1, 0, 3**0.5], atol=1e-12)
    assert spec.document["keyframes"][1]["80"][0] == {"pan_right": {"angle": 30}}


def test_an_npz_that_we_write_is_found_beside_its_spec_and_stretched(tmp_path):
    poses = np.array([[x, 0, 0, 0, 0, 0, 1.0] for x in (0, 4, 5)])
    write_neoverse(Trajectory(poses, np.array([7, 8, 9])), tmp_path / "path.npz")
    (tmp_path / "mine.json").write_text(json.dumps({"num_frames": 5, "trajectory": {"file": "far/path.npz"}}))
    spec = read_spec(tmp_path / "mine.json")
    assert (spec.name, spec.poses[:, 0].tolist()) == ("mine", [0, 2, 4, 4.5, 5])


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (keyframes({"pan_lft": {}}), "Did you mean 'pan_left'"),
        (keyframes({"orbit_left": {"radius": 1}}), "Did you mean 'orbit_radius'"),
        (keyframes({"pan_left": {"angel": 1}}), "Did you mean 'angle'"),
        (keyframes({"pan_left": {"distance": 1}}), "Expected angle|Did you mean 'angle'"),
        (keyframes({"pan_left": {"angle": "15"}}), "Give a number"),
        (keyframes({"static": {}}, zoom_ration=2), "Did you mean 'zoom_ratio'"),
        (keyframes({"static": {}}, zoom=2), "Did you mean 'zoom_ratio'"),
        (keyframes({"static": {}}, mode="Global"), "Did you mean 'global'"),
        (keyframes({"static": {}}, num_frames=49), "must be 48"),
        (keyframes({"static": {}}, num_frames=10**9), "100,000"),
        (keyframes({"static": {}}, name="../up"), "name a folder"),
        (keyframes(), "one or more operations"),
        (matrices([0, 5, 5], EYE, EYE, EYE), "ascending"),
        (matrices([3, 5], EYE, EYE), "start at 0"),
        (matrices([0, 5], EYE), "one matrix for each"),
        (matrices([0, 5], EYE, (2 * np.eye(4)).tolist()), r"frame_matrices\[1\]"),
        ({"name": "a"}, "exactly one"),
        ([], "JSON object"),
    ],
)
def test_a_faulty_spec_is_refused_with_its_cause(document, cause):
    with pytest.raises(PyspatialError, match=cause):
        parse_spec(document, "spec")


def test_choices_that_would_mislead_are_refused(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(keyframes({"static": {}}, name="Pan_Left")))
    for arguments, options, cause in [
        (([path], ["pan_left"]), {}, "Two moves"),
        (([path], None), {"angle": 5}, "not a specs="),
        ((path, None), {}, "as lists"),
        (((), "pan_left"), {}, "as lists"),
        (((), None), {"angle": 200}, "short way"),
    ]:
        with pytest.raises(PyspatialError, match=cause):
            choose_specs(*arguments, **options)
