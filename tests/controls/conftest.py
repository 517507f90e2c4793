import json
import shutil

import numpy as np
import pytest


@pytest.fixture
def clips(repository, tmp_path):
    """A copy of the SpatialVID fixture, in a folder whose name is no valid glob."""
    return shutil.copytree(repository / "fixtures/spatialvid", tmp_path / "clips [é]")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def stored():
    """A case's document and matrices, read without pyspatial."""

    def read(out, scene_id, move):
        document = json.loads((out / "camera_controls" / scene_id / move / "transforms.json").read_text())
        return document, np.array([frame["transform_matrix"] for frame in document["frames"]])

    return read


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
