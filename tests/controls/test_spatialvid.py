import csv
import shutil

import numpy as np
import pytest
from scipy import sparse

from pyspatial import DataError, InputError, path_length
from pyspatial.formats import spatialvid, spatialvid_metadata
from pyspatial.formats.walk import find_clips
from pyspatial.io.masks import SparseMasks

TABLE = "data/train/SpatialVID_HQ_metadata.csv"
WALK, TURN = "annotations/group_0001/hall-walk", "annotations/group_0001/hall-turn"


def test_a_clip_reads_as_camera_to_world_at_its_video_frames(clips):
    walk = spatialvid.read_clip(clips / WALK)
    assert walk.frame.tolist() == list(range(0, 49, 6))
    assert walk.timestamp_ns[-1] == 1_600_000_000
    np.testing.assert_allclose(walk.world_from_cam[-1, :3], [0.2, -0.03 * np.sin(5), 0.8], atol=1e-6)
    np.testing.assert_allclose(walk.cameras.intrinsics[0], [72, 72, 47.5, 26.5], atol=1e-5)


def test_the_rate_comes_from_the_table_then_the_video_then_the_caller(clips):
    def facts():
        clip = spatialvid.read_clip(clips / WALK, fps=10, size=(20, 10))
        return clip.frame[1], clip.cameras.size[0].tolist()

    (clips / TABLE).write_text("id,fps,resolution,num frames\nhall-walk,29.9999998,640x360,45\n")
    assert facts() == (5, [640, 360])
    (clips / TABLE).unlink()
    assert facts() == (6, [96, 54])
    shutil.rmtree(clips / "videos")
    assert facts() == (2, [20, 10])
    with pytest.raises(InputError, match="fps="):
        spatialvid.read_clip(clips / WALK)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"ID","FPS","Resolution","Num Frames"\r\n"hall-walk","30","8x4","49"\r\n',
        "Clips\n\n;id;fps;resolution;num frames\n\n0; hall-walk ;30,0;8 x 4;49",
        'tags,fps,id,resolution,num frames\n"a,b",3e1,hall-walk,8X4,49.0\n',
    ],
)
def test_the_table_as_people_save_it(clips, text):
    (clips / TABLE).write_bytes(text.encode())
    assert spatialvid.read_clip(clips / WALK).cameras.size[0].tolist() == [8, 4]


def test_the_table_is_indexed_once(clips):
    before = spatialvid_metadata._index.cache_info().misses
    for clip in [*find_clips(clips)] * 3:
        spatialvid.read_clip(clip)
    assert spatialvid_metadata._index.cache_info().misses == before + 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (TABLE, "id,fps,resolution,num frames\nhall-walk,25,8x4,49\n", "which makes 10"),
        (TABLE, "id,fps,resolution,num frames\nhall-walk,,8x4,49\n", "Write values such as"),
        (f"{WALK}/indexes.txt", "0 0\n1 6\n", "lists 2 rows"),
        (f"{WALK}/indexes.txt", "".join(f"{row} 6\n" for row in range(9)), "line 2"),
        (f"{WALK}/poses.npy", np.zeros((9, 7)), "has length 0, not 1"),
        (f"{WALK}/poses.npy", np.zeros((9, 6)), r"\(N, 7\)"),
        (f"{WALK}/intrinsics.npy", np.full((9, 4), 500.0), "divided by the width"),
        (f"{WALK}/intrinsics.npy", np.full((8, 4), 0.5), "has 8 rows"),
    ],
)
def test_a_faulty_clip_is_refused_with_its_cause(clips, name, content, cause):
    (clips / name).write_text(content) if isinstance(content, str) else np.save(clips / name, content)
    with pytest.raises((DataError, InputError), match=cause):
        spatialvid.read_clip(clips / WALK)


def test_clips_are_found_in_order_past_litter_and_looping_links(clips):
    shutil.copytree(clips / WALK, clips / "__MACOSX/hall-walk")
    (clips / "annotations/loop").symlink_to(clips)
    assert list(find_clips(clips)) == [clips / TURN, clips / WALK]


def test_a_linked_clip_that_is_gone_is_still_found(clips):
    (gone := clips / "annotations/group_0001/gone").symlink_to(clips / "nowhere")
    assert gone in find_clips(clips)


def test_a_written_clip_has_the_stored_numbers(clips, out):
    spatialvid.write_clip(spatialvid.read_clip(clips / TURN), out)
    for name in ("poses.npy", "intrinsics.npy"):
        np.testing.assert_allclose(np.load(out / name), np.load(clips / TURN / name), atol=1e-6)
    assert spatialvid.read_clip(out).frame.tolist() == [0, 11, 22, 33, 44]


def test_a_mask_is_the_matrix_that_scipy_stored(clips):
    mask = np.random.default_rng(0).random((5, 8)) > 0.6
    parts = {f"f_2_{name}": getattr(sparse.csr_array(mask), name) for name in ("data", "indices", "indptr")}
    np.savez(clips / WALK / "dyn_masks.npz", shape=mask.shape, **parts)
    np.testing.assert_array_equal(SparseMasks(clips / WALK / "dyn_masks.npz").read(2), mask)


def test_real_clips_travel_as_far_as_their_table_says(real_data):
    with (real_data / "spatialvid" / TABLE).open() as file:
        distances = {row["id"]: float(row["moveDist"]) for row in csv.DictReader(file)}
    found = find_clips(real_data / "spatialvid")
    lengths = {clip.name: path_length(spatialvid.read_clip(clip).world_from_cam) for clip in found}
    assert lengths == pytest.approx(distances, rel=0.03)
