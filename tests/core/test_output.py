import os
import shutil
import sys

import pytest

from pyspatial import InputError, _native
from pyspatial.output import Origin, inside, list_files, refuse_overlap, whole_file, whole_files, whole_folder

OURS = Origin("convert", "source")
FORCED = Origin("convert", "source", overwrite=True)


def write_a(destination, text, origin=OURS, name="a"):
    with whole_folder(destination, ["a*"], origin) as draft:
        (draft / name).write_text(text)
    return destination / name


def write_file(destination, text, origin=OURS):
    with whole_file(destination, origin) as draft:
        draft.write_text(text)
    return destination


@pytest.fixture(params=[write_a, write_file], ids=["folder", "file"])
def write(request, tmp_path):
    return lambda *arguments: request.param(tmp_path / "out", *arguments)


def test_only_the_same_command_on_the_same_source_replaces_other_bytes(write):
    write("one")
    file = write("two")
    for other in (Origin("fuse", "source"), Origin("convert", "other")):
        with pytest.raises(InputError, match="overwrite=True"):
            write("three", other)
    assert file.read_text() == "two"
    assert write("two", Origin("fuse", "other")).read_text() == "two"


@pytest.mark.parametrize(
    "change", [lambda file: file.write_text("One"), lambda file: file.chmod(0o444)], ids=["edited", "read-only"]
)
def test_a_changed_file_is_replaced_only_on_request(write, change):
    change(file := write("one"))
    before = file.read_text(), file.stat().st_mode
    with pytest.raises(InputError, match="overwrite=True"):
        write("two")
    assert (file.read_text(), file.stat().st_mode) == before
    assert (write("two", FORCED).read_text(), file.stat().st_mode) == ("two", before[1])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_modes_are_kept(write, tmp_path):
    (file := write("one")).chmod(0o600)
    (tmp_path / "out").chmod(0o700)
    modes = file.stat().st_mode, (tmp_path / "out").stat().st_mode
    write("two")
    assert (write("three").stat().st_mode, (tmp_path / "out").stat().st_mode) == modes


def test_a_draft_is_flushed_only_if_it_replaces_something(write, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append((os.fstat(descriptor).st_ino, file.read_text())))
    file = write("one")
    assert not flushed
    assert (write("two").stat().st_ino, "one") in flushed


def test_the_seal_travels_with_the_file(tmp_path):
    shutil.copy2(write_file(tmp_path / "x", "one"), tmp_path / "y")
    assert write_file(tmp_path / "y", "two").read_text() == "two"


def test_files_that_the_new_output_lacks_go_only_if_they_are_ours(tmp_path):
    out = tmp_path / "out"
    write_a(out, "one", name="a1")
    write_a(out, "one", name="a2")
    (out / "a3").write_text("mine")
    with pytest.raises(InputError, match=r"\(a3\)"):
        write_a(out, "one")
    assert list_files(out) == ["a2", "a3"]
    write_a(out, "one", FORCED)
    assert list_files(out) == ["a"]


def test_files_that_belong_together_are_refused_together(tmp_path):
    first, second = write_file(tmp_path / "first", "old"), tmp_path / "second"
    second.write_text("mine")
    with pytest.raises(InputError, match="second"), whole_files([first, second], OURS) as drafts:
        for draft in drafts:
            draft.write_text("new")
    assert (first.read_text(), second.read_text()) == ("old", "mine")


def test_not_even_overwrite_replaces_a_sources_file(tmp_path):
    (tmp_path / "video.mp4").write_text("data")
    for source in (tmp_path, tmp_path / "video.mp4"):
        with pytest.raises(InputError, match="never changed"):
            write_file(tmp_path / "video.mp4", "new", Origin("preview", source, overwrite=True))
    for text in ("one", "two"):
        assert write_file(tmp_path / "preview.mp4", text, Origin("preview", tmp_path)).read_text() == text


def test_a_linked_input_keeps_its_time_and_mode(tmp_path):
    (frame := tmp_path / "frame").write_text("pixels")
    before = frame.stat()
    write_a(tmp_path / "out", "copy").chmod(0o600)
    with whole_folder(tmp_path / "out", ["a"], OURS) as draft:
        os.link(frame, draft / "a")
    assert (frame.stat().st_mtime_ns, frame.stat().st_mode) == (before.st_mtime_ns, before.st_mode)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_native, "exchange_paths", lambda *paths: False)
    write_a(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), whole_folder(tmp_path / "out", ["a"], OURS) as draft:
        (draft / "a").write_text("half")
        raise KeyboardInterrupt
    assert (tmp_path / "out" / "a").read_text() == "old"
    write_a(tmp_path / "out", "new")
    assert (tmp_path / "out" / "a").read_text() == "new"
    assert list_files(tmp_path) == ["out/a"]


def test_a_strangers_file_is_never_replaced(tmp_path):
    write_a(tmp_path / "out", "old")
    (tmp_path / "out" / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        write_a(tmp_path / "out", "new", FORCED)
    assert list_files(tmp_path) == ["out/a", "out/notes.txt"]


def test_a_second_run_at_one_output_is_refused(tmp_path):
    with whole_file(tmp_path / "x.txt", OURS) as draft:
        draft.write_text("first")
        with pytest.raises(InputError, match="another run"), whole_file(tmp_path / "x.txt", OURS):
            pass
    assert (tmp_path / "x.txt").read_text() == "first"


def test_what_a_killed_run_left_is_cleared(tmp_path):
    (tmp_path / ".out.partial" / "new").mkdir(parents=True)
    (tmp_path / ".out.partial" / "new" / "half").touch()
    write_a(tmp_path / "out", "new")
    assert list_files(tmp_path) == ["out/a"]


@pytest.mark.parametrize("name", ["../x", "/etc/hostname", "a\\..\\..\\x", "link/x", "a\0"])
def test_names_stay_inside_their_root(tmp_path, name):
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads outside"):
        inside(root, name)


@pytest.mark.parametrize("destination", ["in", "in/out", "."])
def test_an_output_may_not_overlap_its_input(tmp_path, destination):
    with pytest.raises(InputError, match="overlaps"):
        refuse_overlap(tmp_path / "in", tmp_path / destination)
