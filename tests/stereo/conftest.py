import importlib.util
import shutil

import pytest


@pytest.fixture(scope="session")
def synthetic(repository):
    """The fixture's generator, whose motions and rig are the known answers."""
    spec = importlib.util.spec_from_file_location("make_stereo", repository / "fixtures/make_stereo.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def raw(repository, tmp_path):
    """A copy of the fixture, to spoil."""
    return shutil.copytree(repository / "fixtures/stereo_raw", tmp_path / "raw [é]")


@pytest.fixture(scope="session")
def edit():
    def edit_lines(path, change):
        path.write_text("\n".join(change(path.read_text().splitlines())) + "\n")

    return edit_lines


@pytest.fixture(scope="session")
def contents():
    return lambda root: {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
