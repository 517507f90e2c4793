import pytest

from pyspatial import InputError, _native
from pyspatial.output import inside, list_files, refuse_overlap, whole_file, whole_folder


def only_a(folder):
    return ["a"]


def write_a(destination, text):
    with whole_folder(destination, only_a) as draft:
        (draft / "a").write_text(text)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_native, "exchange_paths", lambda *paths: False)
    write_a(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), whole_folder(tmp_path / "out", only_a) as draft:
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
        write_a(tmp_path / "out", "new")
    assert list_files(tmp_path) == ["out/a", "out/notes.txt"]


def test_a_second_run_at_one_output_is_refused(tmp_path):
    with whole_file(tmp_path / "x.txt") as draft:
        draft.write_text("first")
        with pytest.raises(InputError, match="another run"), whole_file(tmp_path / "x.txt"):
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
