"""Each writing command, killed at random moments and starved of space: its output is the old one or the new."""

import multiprocessing
import os
import random
import shutil
import sys
import time
from multiprocessing import forkserver

import child
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and resource limits")

KILLS_A_COMMAND = 15
# A command line, the words that make its old output differ from its new one, and the words for the new.
COMMANDS = {
    "controls build": ("controls build in/spatialvid --out out/x", "--angle 5", ""),
    "controls build parquet": ("controls build in/spatialvid --out out/x --format parquet", "--angle 5", ""),
    "controls warp": (
        "controls warp in/cases in/capture --out out/x --size 64x36",
        "--moves pan_left",
        "--moves push_in",
    ),
    "normalize": ("normalize --out out/x", "in/other_raw", "in/stereo_raw"),
    "convert tum": ("convert --to tum", "in/stereo_groundtruth.txt out/x.txt", "in/capture out/x.txt"),
    "convert colmap": ("convert --to colmap", "in/stereo_groundtruth.txt out/x", "in/capture out/x"),
    "convert tiff": ("convert in/capture out/x --to tiff", "--intrinsics 99,99,160,90", ""),
    "convert stereo-raw": ("convert --to stereo-raw", "in/other_raw out/x", "in/stereo_raw out/x"),
    "convert asl": ("convert --to asl", "in/other_raw out/x", "in/stereo_raw out/x"),
    "fuse": ("fuse in/capture --out out/x.ply --no-color", "--voxel 0.4", "--voxel 0.3"),
    "preview": ("preview in/short.toml --out out/x.mp4", "--intrinsics 99,99,160,90", ""),
    "check report": ("check in/capture --report out/x.html", "--quick", ""),
    "diagnose": ("diagnose --write out/x.toml", "in/short.toml", "in/capture"),
    "score": ("score in/cases in/cases --out out/x.parquet", "--align none", "--align se3"),
}


def snapshot(folder, hidden=True):
    """Each entry of `folder`, with the bytes of every file in it."""
    entries = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and (hidden or not name.parts[0].startswith(".")):
            entries.setdefault(name.parts[0], {})[str(name)] = path.read_bytes()
    return entries


@pytest.fixture(scope="module")
def start(repository, tmp_path_factory, cli):
    """Starts a command in a process that has its imports behind it, so that a kill lands in the work."""
    folder = tmp_path_factory.mktemp("interrupted")
    inputs = shutil.copytree(repository / "fixtures", folder / "in")
    other = shutil.copytree(inputs / "stereo_raw", inputs / "other_raw")
    for name in ("left_frames.csv", "right_frames.csv"):
        (other / name).write_text("".join((other / name).read_text().splitlines(keepends=True)[:-1]))
    profile = (repository / "pyspatial/formats/profiles/built_in/diogenes.toml").read_text().partition("[package]")[0]
    (inputs / "short.toml").write_text('root = "capture"\n' + profile.replace("depth_*.exr", "depth_?.exr"))
    assert cli("controls", "build", inputs / "capture", "--out", inputs / "cases", "--frames", "9").status == 0
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["child"])
    with pytest.MonkeyPatch.context() as patch:  # The server does not take over sys.path before Python 3.13.
        patch.setenv("PYTHONPATH", str(repository / "tests"), prepend=os.pathsep)
        forkserver.ensure_running()

    def start(line, **limits):
        process = context.Process(target=child.run, args=(folder, line.split(), limits))
        process.start()
        return process

    start.folder = folder
    return start


def finish(process):
    process.join(120)
    return process.exitcode


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interrupted_command_leaves_the_old_output_or_the_new(start, name):
    common, old_words, new_words = COMMANDS[name]
    common += " --overwrite"
    out, kept, inputs = start.folder / "out", start.folder / "old", snapshot(start.folder / "in")
    for folder in (out, kept):
        shutil.rmtree(folder, ignore_errors=True)
    assert finish(start(f"{common} {old_words}")) == 0
    old, began = snapshot(shutil.copytree(out, kept)), time.perf_counter()
    assert finish(start(f"{common} {new_words}")) == 0
    new, seconds = snapshot(out), time.perf_counter() - began
    assert old != new

    def restore_old():
        for entry in new:
            (shutil.rmtree if (out / entry).is_dir() else os.remove)(out / entry)
        shutil.copytree(kept, out, dirs_exist_ok=True)

    moments = random.Random(name)
    for _ in range(KILLS_A_COMMAND):
        restore_old()
        process = start(f"{common} {new_words}")
        time.sleep(seconds * moments.random() ** 0.5)  # Writing comes late in a run.
        process.kill()
        finish(process)
        left = snapshot(out, hidden=False)
        assert left.keys() == new.keys()
        assert all(files in (old[entry], new[entry]) for entry, files in left.items())

    restore_old()
    assert finish(start(f"{common} {new_words}", RLIMIT_FSIZE=200)) == 2
    assert snapshot(out, hidden=False) == old
    assert finish(start(f"{common} {new_words}")) == 0
    assert snapshot(out) == new
    assert sorted(path.name for path in out.iterdir()) == sorted(new)
    assert snapshot(start.folder / "in") == inputs


def test_a_recording_on_a_full_disk_leaves_the_old_one(start):
    pytest.importorskip("rerun")
    line, recording = "preview in/short.toml --out x.rrd", start.folder / "x.rrd"
    assert finish(start(line)) == 0
    old = recording.read_bytes()
    assert finish(start(line, RLIMIT_FSIZE=len(old) // 2)) == 2
    assert recording.read_bytes() == old
