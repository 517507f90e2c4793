import os
import shutil

import pytest

from pyspatial.batch.discovery import find_checkable, find_items, find_recordings, list_roots


def found(*paths, kind=find_checkable):
    return {item.name: item.problem and item.problem.code for item in find_items(list_roots(paths), kind)}


def test_items_of_every_kind_come_in_sorted_order(repository, sequences):
    root = sequences("b/z", "b/a")
    for name in ("capture", "controls", "spatialvid"):
        shutil.copytree(repository / "fixtures" / name, root / "a" / name)
    clips = [f"a/spatialvid/annotations/group_0001/hall-{name}" for name in ("turn", "walk")]
    assert list(found(root)) == ["a/capture", "a/controls", *clips, "b/a", "b/z"]


def test_the_search_is_lazy(sequences):
    root = sequences("a/1", "b/1")
    items = find_items([root], find_checkable)
    assert next(items).name == "a/1"
    sequences("b/2")
    assert [item.name for item in items] == ["b/1", "b/2"]


def test_links_are_followed_but_not_in_circles(sequences, tmp_path):
    root = sequences("a", "b")
    (root / "b").rename(tmp_path / "elsewhere")
    (root / "b").symlink_to(tmp_path / "elsewhere")
    (root / "loop").symlink_to(root)
    assert list(found(root)) == ["a", "b"]


def test_litter_is_ignored(sequences):
    root = sequences("a", "__MACOSX/a", ".a.partial/new")
    assert found(root) == {"a": None}


def test_paths_that_overlap_give_each_item_once(sequences):
    root = sequences("x/a", "x/b", "y/a")
    assert list(found(root / "y", root / "x", root / "x/a", root / "x/../y")) == ["x/a", "x/b", "y/a"]
    assert list(found(root / "*/a")) == ["x/a", "y/a"]


def test_bags_are_items_for_an_import(sequences):
    root = sequences("a")
    (root / "b.BAG").touch()
    (root / "notes.txt").touch()
    assert list(found(root, kind=find_recordings)) == ["a", "b.BAG"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: None,
        lambda folder: (folder / "video.mp4").touch(),
        lambda folder: (folder / "depth.zip").touch(),
        lambda folder: (folder / "profile.toml").write_text("="),
        lambda folder: (folder.rmdir(), folder.symlink_to(folder.with_name("unmounted"))),
    ],
    ids=["empty", "only a video", "only depth", "bad profile", "dangling link"],
)
def test_what_is_left_of_an_item_fails_the_run(cli, repository, root, damage):
    shutil.copytree(repository / "fixtures/capture", root / "b")
    (root / "a").mkdir()
    damage(root / "a")
    assert found(root) == {"a": None, "b": None}
    outcome = cli("check", root, "--quick", "--json")
    assert (outcome.status, outcome.json["metrics"]["failed"], outcome.json["worst"][0]["item"]) == (1, 1, "a")


def test_clips_that_have_lost_their_files_are_found(clips):
    root = clips(2)
    (root / "annotations/group_0001/clip0000/poses.npy").unlink()
    (root / "annotations/group_0002/empty").mkdir(parents=True)
    assert [os.path.split(name)[1] for name in found(root)] == ["clip0000", "clip0001", "empty"]


def test_a_folder_of_something_else_is_mentioned(sequences):
    root = sequences("a")
    (root / "docs").mkdir()
    (root / "docs/notes.pdf").touch()
    assert found(root) == {"a": None, "docs": "not-an-item"}
