"""A dataset reads as a plain copy does, if its files are links or its folder's name is not UTF-8."""

import os
import shutil
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are any bytes")

LINES = [
    "check {0}/capture --quick",
    "check {0}/stereo_raw --results {0}/../results",
    "normalize {0}/stereo_raw --out {0}/../normalized",
    "convert {0}/../normalized {0}/../asl --to asl",
    "convert {0}/../asl {0}/../raw --to stereo-raw",
    "convert {0}/trajectories/poses_v1.parquet {0}/../colmap --to colmap",
    "controls build {0}/spatialvid --out {0}/../controls --format parquet --frames 3",
    "score {0}/trajectories/tum.txt {0}/trajectories/euroc.csv --out {0}/../scores.parquet --report {0}/../scores.html",
]


def link_to_blobs(root):
    """As the Hugging Face cache does: each file is a relative link to one without a suffix."""
    (blobs := root.parent / "blobs").mkdir()
    for number, file in enumerate([path for path in root.rglob("*") if path.is_file()]):
        file.symlink_to(os.path.relpath(file.rename(blobs / str(number)), file.parent))


def test_each_command_gives_what_it_gives_on_a_plain_copy(cli, repository, tmp_path):
    outcomes = []
    for name in ("plain", os.fsdecode(b"caf\xe9")):
        root = shutil.copytree(repository / "fixtures", tmp_path / name / "data")
        if name != "plain":
            link_to_blobs(root)
        ran = [cli(*(word.format(root) for word in line.split()), "--json") for line in LINES]
        outcomes.append([(outcome.status, outcome.codes, outcome.json["metrics"]) for outcome in ran])
    assert [status for status, _, _ in outcomes[0]] == [0] * len(LINES)
    assert outcomes[1] == outcomes[0]


def test_a_link_to_what_is_no_picture_is_not_copied(cli, repository, tmp_path):
    raw = shutil.copytree(repository / "fixtures/stereo_raw", tmp_path / "raw")
    (tmp_path / "notes").write_text("private")
    (frame := raw / "source/left/000003.png").unlink()
    frame.symlink_to(tmp_path / "notes")
    assert cli("normalize", raw, "--out", tmp_path / "out", "--json").codes == ["unsafe-path"]
    assert not (tmp_path / "out").exists()


def test_a_link_among_colour_pictures_is_not_copied_with_the_depth(cli, repository, tmp_path):
    clip = repository / "fixtures/spatialvid/annotations/group_0001/hall-walk"
    scene = tmp_path / "scene"
    assert cli("convert", clip, scene, "--to", "wai").status == 0
    (tmp_path / "notes").write_text("private")
    (picture := max(scene.glob("images/*"))).unlink()
    picture.symlink_to(tmp_path / "notes")
    assert cli("convert", scene, tmp_path / "out", "--to", "tiff", "--json").codes == ["unsafe-path"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "text"), [("data.csv", "1700000000000000000,0,0,0,1,0,0,0\n"), ("sensor.yaml", "T_BS: {}\n")]
)
def test_linked_ground_truth_is_copied_only_if_it_is_that(cli, repository, tmp_path, name, text):
    tree, blob = tmp_path / "tree", tmp_path / "blob"
    assert cli("convert", repository / "fixtures/stereo_raw", tree, "--to", "asl").status == 0
    (truth := tree / "mav0/state_groundtruth_estimate0").mkdir()
    (truth / "data.csv").write_text("1700000000000000000,0,0,0,1,0,0,0\n")
    (truth / name).unlink(missing_ok=True)
    (truth / name).symlink_to(blob)
    blob.write_text("token: private\n")
    assert cli("convert", tree, tmp_path / "out", "--to", "asl", "--json").codes == ["unsafe-path"]
    blob.write_text(text)
    assert cli("convert", tree, tmp_path / "out", "--to", "asl").status == 0
    assert (tmp_path / "out/mav0" / truth.name / name).read_text() == text
