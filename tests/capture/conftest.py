import hashlib
import io
import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import OpenEXR
import pytest

POSE_FILES = ("action_camera_30fps.json", "action_camera.json")


@dataclass
class Package:
    """A copy of a generated package, to be damaged. Digests follow each edit, so that a test shows one fault."""

    path: Path
    truth: dict

    def edit_rows(self, change, files=POSE_FILES):
        for name in files:
            rows = json.loads((self.path / name).read_text())
            (self.path / name).write_text(json.dumps([row for row in rows if change(row) is not False]))
        self.seal()

    def members(self):
        with zipfile.ZipFile(self.path / "depth.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def write_members(self, members, method=zipfile.ZIP_STORED):
        with zipfile.ZipFile(self.path / "depth.zip", "w", method) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        self.seal()

    def depth(self, frame):
        return OpenEXR.File(io.BytesIO(self.members()[f"depth_{frame}.exr"])).channels()["Z"].pixels

    def edit_depth(self, frames, change):
        members, scratch = self.members(), self.path.parent / "z.exr"
        for frame in frames:
            OpenEXR.File({}, {"Z": change(self.depth(frame))}).write(str(scratch))
            members[f"depth_{frame}.exr"] = scratch.read_bytes()
        self.write_members(members)

    def seal(self):
        files = [path for path in self.path.iterdir() if path.name != "sha256.json"]
        digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        (self.path / "sha256.json").write_text(json.dumps(digests))


@pytest.fixture(scope="session")
def generated(repository, tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "package"
    arguments = [path, "--seconds", "8", "--shrink", "4", "--seed", "3"]
    subprocess.run([sys.executable, repository / "scripts" / "make_capture.py", *arguments], check=True)
    return path


@pytest.fixture
def package(generated, tmp_path):
    return Package(
        shutil.copytree(generated, tmp_path / "package"), json.loads(Path(f"{generated}.truth.json").read_text())
    )
