"""Each writing command runs twice, and leaves somebody's work alone until it is told otherwise."""

import shutil

import pytest

import pyspatial as ps

CLIP = "in/spatialvid/annotations/group_0001/hall-walk"
# A command line, and a file that it writes.
COMMANDS = [
    ("convert in/trajectories/tum.txt x.txt --to kitti", "x.txt"),
    ("convert in/trajectories/colmap x --to nerfstudio", "x/transforms.json"),
    ("convert in/trajectories/colmap x --to colmap", "x/cameras.txt"),
    (f"convert {CLIP} x --to tiff", "x/profile.toml"),
    ("convert in/stereo_raw x --to orbslam3", "x/settings.yaml"),
    ("convert in/stereo_raw x --to stereo-raw", "x/sequence.json"),
    ("normalize in/stereo_raw --out x", "x/imu/data.csv"),
    ("normalize in/stereo_raw --out x --results r", "r/items.parquet"),
    (f"controls build {CLIP} --out x --frames 3", "x/trajectory_specs/pan_left.json"),
    ("controls warp in/controls in/spatialvid --out x --moves pan_left --scene hall-walk --size 32x18", "x/warps.json"),
    (f"fuse {CLIP} --out x.ply --no-color", "x.path.ply"),
    (f"preview {CLIP} --out x.mp4", "x.mp4"),
    ("check in/controls --report x.html", "x.html"),
    (f"diagnose {CLIP} --write x.toml", "x.toml"),
    ("score in/trajectories/tum.txt in/trajectories/euroc.csv --out x.parquet", "x.parquet"),
]


@pytest.fixture(autouse=True)
def _beside_inputs(repository, tmp_path, monkeypatch):
    (tmp_path / "in").symlink_to(repository / "fixtures")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("line", "name"), COMMANDS, ids=[name for _, name in COMMANDS])
def test_an_edit_survives_a_rerun(cli, tmp_path, line, name):
    assert [cli(*line.split()).status for _ in range(2)] == [0, 0]
    (file := tmp_path / name).write_bytes(edited := file.read_bytes() + b"\n")
    assert cli(*line.split(), "--json").codes == ["output-in-the-way"]
    assert file.read_bytes() == edited
    assert cli(*line.split(), "--overwrite").status == 0
    assert file.read_bytes() != edited


def test_a_glob_with_two_matches_costs_no_input(cli, tmp_path):
    runs = [shutil.copy("in/trajectories/tum.txt", name) for name in ("a.txt", "b.txt")]
    assert cli("convert", *runs, "--to", "kitti").status == 2
    assert (tmp_path / "b.txt").read_bytes() == (tmp_path / "a.txt").read_bytes()


def test_only_the_same_source_replaces_an_output(cli):
    lines = ["tum.txt x.txt --to kitti", "tum.txt x.txt --to euroc", "colmap x.txt --to euroc"]
    assert [cli("convert", *f"in/trajectories/{line}".split()).status for line in lines] == [0, 0, 2]


@pytest.mark.parametrize("options", ["", "--results r"])
def test_a_build_replaces_its_manifest_that_lacks_the_remarks(cli, tmp_path, options):
    line = f"controls build in/spatialvid --out x --frames 3 {options}".split()
    assert cli(*line).status == 0
    whole = (manifest := tmp_path / "x/manifest.json").read_bytes()
    earlier = b"".join(row for row in whole.splitlines(keepends=True) if b'"synthetic"' not in row)
    manifest.write_bytes(earlier.replace(b'"scale":1.0', b'"scale":1.0,"note":"mine"'))
    assert cli(*line, "--json").codes == ["output-in-the-way"]
    manifest.write_bytes(earlier)
    assert cli(*line).status == 0
    assert manifest.read_bytes() == whole


def test_a_page_never_takes_the_place_of_what_it_describes(tmp_path):
    poses = tmp_path / shutil.copy("in/trajectories/tum.txt", "a.txt")
    with pytest.raises(ps.InputError, match="overlaps the input"):
        ps.write_page(ps.check(poses), poses, overwrite=True)


@pytest.mark.parametrize("line", [line for line, _ in COMMANDS if " x" in line and "--write" not in line])
def test_a_link_that_leads_to_itself_is_no_place(cli, tmp_path, line):
    (tmp_path / "loop").symlink_to("loop")
    assert cli(*line.replace(" x", " loop/x").split(), "--json").codes == ["system-error"]


@pytest.mark.parametrize(
    "line",
    [
        "controls build in/spatialvid --out x --from none",
        "convert in/trajectories/tum.txt in/trajectories/kitti.txt x --to tum --from none",
        "score in/controls in/trajectories --estimate-format none",
    ],
)
def test_an_unknown_format_fails_the_call_and_not_each_item(cli, line):
    outcome = cli(*line.split(), "--json")
    assert (outcome.status, outcome.codes) == (2, ["bad-input"])
