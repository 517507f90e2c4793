import json

import numpy as np
import pytest

import pyspatial as ps
from pyspatial.io.json_file import read_json


def test_what_python_writes_for_a_number_that_is_not_finite_is_none(tmp_path):
    names = ["NaN", 'a "NaN" -Infinity', "back\\"]
    (tmp_path / "a.json").write_text(json.dumps({"names": names, "values": [np.nan, np.inf, -np.inf, -1.5]}))
    assert read_json(tmp_path / "a.json") == {"names": names, "values": [None, None, None, -1.5]}
    (tmp_path / "a.json").write_text("[NaN, NaNa]")
    with pytest.raises(ps.InputError, match="as JSON"):
        read_json(tmp_path / "a.json")


def test_a_lost_pose_in_a_transforms_json(tmp_path):
    frames = [{"transform_matrix": matrix.tolist()} for matrix in (np.eye(4), np.full((4, 4), np.nan), np.eye(4))]
    (tmp_path / "transforms.json").write_text(json.dumps({"frames": frames}))
    poses = ps.scan_poses(tmp_path / "transforms.json").collect()["world_from_cam"].to_numpy()
    assert np.isnan(poses).all(axis=1).tolist() == [False, True, False]
