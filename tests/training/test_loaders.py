import multiprocessing
import operator
from pathlib import Path

import numpy as np
import pytest

import pyspatial
from pyspatial import DataError, Finding, InputError, Report
from pyspatial.findings import Comparison


def report(*errors, verdict="agree"):
    findings = [Finding("fault", "error", "A fault.", frames) for frames in errors]
    return Report(
        Path("profile.toml"), "capture", findings=findings, comparisons=[Comparison(("depth", "poses"), verdict)]
    )


@pytest.mark.parametrize("kind", ["plain", "both"])
def test_a_clip_stacks_registered_frames(rooms, color_error, kind):
    clips = pyspatial.open_dataset(rooms[kind]).clips(3, stride=2, size=(90, 50))
    item = clips[-1]

    assert len(clips) == 12
    assert item["frame"].tolist() == [11, 13, 15]
    assert {name: (array.shape, array.dtype.name) for name, array in item.items()} == {
        "frame": ((3,), "int64"),
        "color": ((3, 50, 90, 3), "uint8"),
        "depth": ((3, 50, 90), "float32"),
        "intrinsics": ((3, 4), "float64"),
        "world_from_cam": ((3, 7), "float64"),
    }
    assert all(array.flags.writeable for array in item.values())
    assert max(map(color_error, *operator.itemgetter("color", "depth", "intrinsics", "world_from_cam")(item))) <= 2


def test_no_clip_spans_a_lost_pose_a_lost_picture_or_a_named_frame(store_room, tmp_path):
    poses = np.loadtxt(store_room(tmp_path) / "poses.txt")
    poses[4] = np.nan
    np.savetxt(tmp_path / "poses.txt", poses)
    (tmp_path / "color/12.png").unlink()
    dataset = pyspatial.open_dataset(tmp_path)

    assert [item["frame"][0] for item in dataset.clips(2, stride=2)] == [0, 1, 5, 6, 7, 8, 9, 13]
    assert [item["frame"][0] for item in dataset.clips(3, cleared_by=report([8]))] == [0, 1, 5, 9, 13]
    assert len(dataset.clips(10**12)) == 0


def test_a_check_clears_nothing_unless_most_is_shown_sound(rooms):
    dataset = pyspatial.open_dataset(rooms["plain"])
    assert len(dataset.clips(1, cleared_by=report(range(8)))) == 8
    for checked in (report(range(9)), report([]), report(verdict="not-measured")):
        with pytest.raises(DataError, match="cleared no frame"):
            dataset.clips(1, cleared_by=checked)


def test_another_datasets_check_clears_nothing(rooms):
    dataset = pyspatial.open_dataset(rooms["plain"])
    for path in (rooms["plain"], rooms["plain"] / "profile.toml"):
        assert len(dataset.clips(1, cleared_by=pyspatial.check(path, quick=True))) == 16
    for checked in (pyspatial.check(rooms["barrel"], quick=True), True):
        with pytest.raises(pyspatial.InputError, match="Expected cleared_by"):
            dataset.clips(1, cleared_by=checked)


def test_a_slice_is_no_item(rooms):
    with pytest.raises(TypeError):
        pyspatial.open_dataset(rooms["plain"]).clips(2)[0:2]


def test_views_are_connected_and_repeatable(rooms, color_error):
    dataset = pyspatial.open_dataset(rooms["plain"])
    shares, views = pyspatial.covisibility(dataset), dataset.views(4, 0.8, seed=3)
    walks = [item["frame"].tolist() for item in views]

    assert len(walks) > 8
    for walk in walks:
        assert len(set(walk)) == 4
        assert all(np.minimum(shares, shares.T)[walk[n], walk[:n]].max() >= 0.8 for n in (1, 2, 3))
    assert max(map(color_error, *operator.itemgetter("color", "depth", "intrinsics", "world_from_cam")(views[7]))) <= 1
    assert walks == [item["frame"].tolist() for item in dataset.views(4, 0.8, seed=3)]
    assert walks != [item["frame"].tolist() for item in dataset.views(4, 0.8, seed=4)]


def test_only_frames_with_enough_company_start_a_walk(rooms):
    chain = np.eye(16)
    chain[[2, 3, 3, 4, 8, 9], [3, 2, 4, 3, 9, 8]] = 1
    chain[9, 10] = 1
    views = pyspatial.open_dataset(rooms["plain"]).views(3, covisibility=chain)
    assert [(item["frame"][0], sorted(item["frame"])) for item in views] == [(n, [2, 3, 4]) for n in (2, 3, 4)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_worker_gives_the_same_items(rooms, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"no {method} here")
    views = pyspatial.open_dataset(rooms["both"]).views(3, size=(64, 48))
    expected = views[2]
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(operator.getitem, (views, 2)).get(120), expected)


@pytest.mark.parametrize("options", [{"length": 0}, {"length": 2.0}, {"stride": -1}, {"size": (0, 9)}, {"size": 224}])
def test_a_wrong_call_is_refused(rooms, options):
    with pytest.raises(InputError, match="Expected"):
        pyspatial.open_dataset(rooms["plain"]).clips(**{"length": 2} | options)


def test_non_trainable_data_is_not_loaded(store_room, tmp_path):
    (store_room(tmp_path, frames=2) / "flags.json").write_text('{"non_trainable": true}')
    with pytest.raises(InputError, match="non_trainable"):
        pyspatial.open_dataset(tmp_path, inspect_only=True).clips(1)
