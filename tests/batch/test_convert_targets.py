"""`convert` hands each target, and its options, to the job that writes it."""

import json

import pytest
import tifffile

import pyspatial


@pytest.fixture
def raw(repository):
    return repository / "fixtures/stereo_raw"


@pytest.mark.parametrize(
    ("to", "written"), [("stereo-raw", "left_frames.csv"), ("ASL", "mav0/cam1/data.csv"), ("orbslam3", "settings.yaml")]
)
def test_a_sequence_is_written_for_each_target(cli, raw, tmp_path, to, written):
    outcome = cli("convert", raw, tmp_path / "out", "--to", to, "--json")
    assert (outcome.status, outcome.json["metrics"]["stereo_pairs"]) == (0, 12)
    assert (tmp_path / "out" / written).is_file()


def test_trim_and_pair_within_reach_the_import(cli, sequences, tmp_path):
    source = sequences("a") / "a"
    header, first, _, *rest = (source / "right_frames.csv").read_text().splitlines()
    stamp, path = first.split(",")
    (source / "right_frames.csv").write_text("\n".join([header, f"{int(stamp) + 1000},{path}", *rest, ""]))
    command = ("convert", source, tmp_path / "out", "--to", "stereo-raw", "--json")
    assert cli(*command).status == 1
    metrics = cli(*command, "--trim", "--pair-within", "0.5").json["metrics"]
    assert (metrics["dropped_frames"], metrics["restamped_frames"]) == (1, 1)
    assert json.loads((tmp_path / "out/sequence.json").read_text())["import"]["source"] == "a"


def test_depth_is_written_as_tiff(cli, repository, tmp_path):
    assert cli("convert", repository / "fixtures/capture", tmp_path / "out", "--to", "tiff").status == 0
    assert tifffile.imread(tmp_path / "out/depth/000000.tiff").dtype == "float32"


@pytest.mark.parametrize(
    ("to", "option"),
    [
        ("tum", ["--trim"]),
        ("tum", ["--calibration", "rig.yaml"]),
        ("asl", ["--body"]),
        ("tiff", ["--from", "tum"]),
        ("orbslam3", ["--size", "2x2"]),
        ("stereo-raw", ["--fps", "30"]),
    ],
)
def test_an_option_of_another_target_is_refused(cli, raw, tmp_path, to, option):
    for sources in ([raw], [raw, raw.with_name("capture")]):
        outcome = cli("convert", *sources, tmp_path / "out", "--to", to, *option)
        assert outcome.status == 2
        assert f"{option[0]} does not apply to `--to {to}`" in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_a_python_caller_is_told_of_keywords(repository, tmp_path):
    with pytest.raises(pyspatial.InputError, match=r"^png=True does not apply to to='kitti'"):
        pyspatial.convert(repository / "fixtures/trajectories/tum.txt", tmp_path / "a.txt", "kitti", png=True)
