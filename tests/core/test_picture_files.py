import os

import cv2
import numpy as np
import pytest
from PIL import Image
from synthetic import png_bytes

import pyspatial as ps
from pyspatial.io.picture_stack import PictureStack
from pyspatial.io.pictures import PictureFiles, VideoFile, picture_size, read_picture


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_shrunk_picture_keeps_its_geometry(tmp_path, suffix):
    """The sides are no multiple of 8, so a JPEG's reduced decoding covers a little more than the picture."""
    x, y = np.meshgrid(np.arange(321), np.arange(161))
    gray = (127 + 60 * np.sin(x / 15) + 60 * np.cos(y / 12)).astype(np.uint8)
    cv2.imwrite(path := str(tmp_path / f"a{suffix}"), np.dstack([gray] * 3))
    files, expected = PictureFiles([path] * 3), cv2.resize(gray, (40, 20), interpolation=cv2.INTER_AREA).astype(int)
    for pixels in [*(rgb[..., 1] for rgb in files.read([0, 1], (40, 20))), next(files.gray([2], (40, 20))).value]:
        assert abs(pixels - expected).mean() < 2.5


@pytest.mark.parametrize("shape", [(1, 1), (100, 1), (3, 90), (64, 64), (131, 41)])
@pytest.mark.parametrize(("bits", "kind", "size"), [(8, 0, 1), (16, 0, 2), (8, 4, 2), (8, 2, 3), (8, 6, 4), (16, 2, 6)])
@pytest.mark.parametrize("filters", [[0, 1, 2, 3, 4, 4], [1]])
def test_every_kind_of_png_reads_as_opencv_reads_it(tmp_path, shape, bits, kind, size, filters):
    random = np.random.default_rng(0)
    lines = random.integers(0, 256, (shape[0], 1 + shape[1] * size), np.uint8)
    lines[:, 0] = random.choice(filters, shape[0])
    (path := tmp_path / "a.png").write_bytes(png_bytes(*shape[::-1], (bits, kind), lines.tobytes()))
    np.testing.assert_array_equal(read_picture(path), cv2.imread(str(path))[..., ::-1])


def test_a_damaged_file_is_told_when_measured_and_refused_when_read(tmp_path):
    cv2.imwrite(good := str(tmp_path / "a.png"), np.full((4, 4), 1023, np.uint16))
    (tmp_path / "b.png").write_text("no picture")
    files = PictureFiles([good, str(tmp_path / "b.png"), good])
    found = [
        (m.row, m.value, m.damaged_at)
        for m in files.measure([0, 1, 2], lambda p: p.gray().max() - p.row, value_bytes=1)
    ]
    assert found == [(0, 255, None), (1, None, 1), (2, 253, None)]
    with pytest.raises(ps.InputError, match=r"b\.png"):
        list(files.read([0, 1]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("read", [picture_size, read_picture, VideoFile.open])
def test_a_pipe_is_refused_and_not_waited_for(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ps.InputError, match="not a plain file"):
        read(tmp_path / "pipe")


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency_reads_without_a_warning(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)).convert("P")
    picture.save(path := tmp_path / "a.png", transparency=bytes(range(256)))
    np.testing.assert_array_equal(read_picture(path), cv2.imread(str(path))[..., ::-1])


@pytest.mark.parametrize("outside", [-1, 65536])
def test_numbers_past_16_bits_are_refused_and_not_wrapped(tmp_path, outside):
    Image.fromarray(np.int32([[0, 65535]])).save(path := tmp_path / "a.tif")
    assert read_picture(path)[0, :, 0].tolist() == [0, 255]
    Image.fromarray(np.int32([[0, outside]])).save(path)
    with pytest.raises(ps.InputError, match="8 or 16 bits"):
        read_picture(path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_stack_is_read_anew_once_it_changes(tmp_path, save):
    for count in (2, 3):
        pictures = np.random.default_rng(count).integers(0, 256, (count, 5, 6, 3), np.uint8)
        save(path := tmp_path / "a.npz", images=pictures)
        np.testing.assert_array_equal(list(PictureStack.open(path, "images").read(range(count))), pictures)


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_a_flipped_bit_in_a_png_never_gives_other_pixels(tmp_path, mode):
    pixels = cv2.blur(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (5, 5))
    Image.fromarray(pixels).convert(mode).save(path := tmp_path / "a.png")
    sound = path.read_bytes()
    for at in range(sound.index(b"IDAT"), len(sound) - 12):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :])
        with pytest.raises(ps.InputError, match=r"a\.png"):
            read_picture(path)
