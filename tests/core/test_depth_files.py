import struct
import zlib

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import png_bytes

import pyspatial as ps
from pyspatial.io.depth_maps import stack_files


def ramp(shape=(37, 53), dtype=np.float32):
    values = np.random.default_rng(0).normal(0, 0.01, shape) + np.linspace(1, 900, shape[1])
    return values.astype(dtype)


def write_exr(path, channels, compression=OpenEXR.ZIP_COMPRESSION, **header):
    OpenEXR.File({"compression": compression, "type": OpenEXR.scanlineimage, **header}, dict(channels)).write(str(path))
    return path


def openexr_reads(path, channel):
    return OpenEXR.File(str(path), separate_channels=True).channels()[channel].pixels.astype(np.float32)


@pytest.mark.parametrize("compression", ["NO", "RLE", "ZIPS", "ZIP", "PIZ", "PXR24", "B44"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.uint32])
@pytest.mark.parametrize("shape", [(1, 1), (37, 53), (70, 1283)])
def test_exr_reads_as_openexr_reads_it(tmp_path, compression, dtype, shape):
    depth = ramp(shape, dtype)
    if dtype != np.uint32:
        depth[::3, ::5] = np.nan
    channels = {"A": ramp(shape, np.float16) / 3, "Z": depth, "a": ramp(shape)}
    path = write_exr(tmp_path / "d.exr", channels, getattr(OpenEXR, f"{compression}_COMPRESSION"))
    np.testing.assert_array_equal(ps.read_depth(path), openexr_reads(path, "Z"), strict=True)


@pytest.mark.parametrize("name", ["v1.7.test.1", "v1.7.test.planar", "v1.7.test.tiled"])
def test_real_exr_depth(real_data, name):
    path = real_data / "exr" / f"{name}.exr"
    header, depth = OpenEXR.File(str(path)).header(), ps.read_depth(path)
    (left, top), (right, bottom) = header["dataWindow"] - header["displayWindow"][0]
    assert depth.shape[::-1] == tuple(header["displayWindow"][1] - header["displayWindow"][0] + 1)
    np.testing.assert_array_equal(depth[top : bottom + 1, left : right + 1], openexr_reads(path, "Z"), strict=True)


@pytest.mark.parametrize("name", ["zip", "piz", "dwaa_v2", "dwab_v2"])
def test_a_real_picture_is_not_taken_for_depth_but_a_named_channel_reads(real_data, name):
    path = real_data / "exr" / f"comp_{name}.exr"
    with pytest.raises(ps.InputError, match="no channel Z, only A, B, G, R"):
        ps.read_depth(path)
    np.testing.assert_allclose(ps.read_depth(path, channel="G"), openexr_reads(path, "G"), 1e-2 * ("dwa" in name))


@pytest.mark.parametrize("shape", [(32, 700), (45, 1101), (3, 5000), (64, 1), (100, 67)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("tiled", [False, True])
def test_piz_of_many_and_of_few_distinct_words(tmp_path, shape, dtype, tiled):
    """Past 2^14 distinct words the wavelet is another, and flat stretches are coded as runs."""
    header = {}
    if tiled:
        header = {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}
        header["tiles"].xSize, header["tiles"].ySize = 50, 23
    words = (np.arange(shape[0] * shape[1]) % 30_000).reshape(shape).astype(np.uint16)
    for depth in words.view(np.float16).astype(dtype), np.rint(ramp(shape) / 100).astype(dtype):
        path = write_exr(tmp_path / "d.exr", {"A": depth * 0, "Z": depth}, OpenEXR.PIZ_COMPRESSION, **header)
        np.testing.assert_array_equal(ps.read_depth(path), depth)


def test_an_exrs_picture_is_its_display_window(tmp_path):
    """The data is overscanned at the left and the top, and cropped at the right."""
    data, corners = ramp((6, 8)), lambda *xy: tuple(np.int32(xy).reshape(2, 2))
    write_exr(tmp_path / "d.exr", {"Z": data}, dataWindow=corners(-2, -1, 5, 4), displayWindow=corners(0, 0, 7, 3))
    expected = np.pad(data[1:5, 2:], [(0, 0), (0, 2)], constant_values=np.nan)
    np.testing.assert_array_equal(ps.read_depth(tmp_path / "d.exr"), expected)


@pytest.mark.parametrize("name", ["Z", "V"])
def test_a_normals_z_is_not_depth(tmp_path, name):
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    normal = {axis: ramp() / 1000 for axis in "XYZ"}
    parts = [OpenEXR.Part(dict(header), dict(normal), "normal"), OpenEXR.Part(dict(header), {name: ramp()}, "depth")]
    OpenEXR.File(parts).write(str(path := tmp_path / "d.exr"))
    np.testing.assert_array_equal(ps.read_depth(path), ramp())
    np.testing.assert_array_equal(ps.read_depth(path, channel="normal.Z"), normal["Z"])
    with pytest.raises(ps.InputError, match="only X, Y, Z"):
        ps.read_depth(write_exr(path, normal))


@pytest.mark.parametrize("shape", [(1, 1), (100, 1), (3, 90), (32, 32), (97, 41)])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("filters", [[0, 1, 2, 3, 4, 4], [1]])
def test_any_mix_of_png_filters_reads_as_opencv_reads_it(tmp_path, shape, packed, filters):
    random = np.random.default_rng(0)
    lines = random.integers(0, 256, (shape[0], 1 + shape[1] * (4 if packed else 2)), np.uint8)
    lines[:, 0] = random.choice(filters, shape[0])
    (path := tmp_path / "d.png").write_bytes(png_bytes(*shape[::-1], (8, 6) if packed else (16, 0), lines.tobytes()))
    expected = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(ps.read_depth(path), expected.view(np.float32)[..., 0] if packed else expected)


def test_an_interlaced_png(tmp_path):
    lines = struct.pack(">BHBHBHH", 0, 1000, 0, 2000, 0, 3000, 4000)
    (tmp_path / "d.png").write_bytes(png_bytes(2, 2, (16, 0), lines, interlaced=True))
    assert ps.read_depth(tmp_path / "d.png").tolist() == [[1000, 2000], [3000, 4000]]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_a_stack_in_an_npz(tmp_path, save, order):
    stack = np.asarray(ramp((5 * 37, 53), np.float16).reshape(5, 37, 53), order=order)
    save(path := tmp_path / "scene.npz", images=np.zeros((5, 37, 53, 3), np.uint8), depths=stack, twice=2 * stack)
    files = stack_files(path)
    assert len(files) == 5
    np.testing.assert_array_equal(files.select([3, 1]).store().read_many([0, 1]), stack[[3, 1]])
    np.testing.assert_array_equal(stack_files(path, "twice").store().read(4), 2 * stack[4])
    for channel, cause in ("images", "where depth is"), ("z", "no array z, only images, depths, twice"):
        with pytest.raises(ps.InputError, match=cause):
            stack_files(path, channel)


def test_what_is_not_one_map_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "pages.tif", np.ones((5, 8, 8), np.float32))
    tifffile.imwrite(tmp_path / "white.tif", np.ones((8, 8), np.uint16), photometric="miniswhite")
    (tmp_path / "normal.bin").write_bytes(b"2&2&3&" + bytes(48))
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (30_000, 30_000)})
    causes = {"pages.tif": "pages", "white.tif": "min-is-white", "normal.bin": "3 channels", "huge.npy": "1 GiB limit"}
    for name, cause in causes.items():
        with pytest.raises(ps.InputError, match=f"{name}.*{cause}"):
            ps.read_depth(tmp_path / name)


def test_subsampled_exr_is_refused(real_data):
    with pytest.raises(ps.InputError, match=r"comp_b44.exr.*subsampl"):
        ps.read_depth(real_data / "exr" / "comp_b44.exr")


WRITERS = {
    "d.png": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16)),
    "d.pgm": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16)),
    "packed.png": lambda path, z: cv2.imwrite(str(path), z.view(np.uint8).reshape(*z.shape, 4)),
    "d.TIFF": lambda path, z: tifffile.imwrite(path, z, compression="zlib"),
    "d.npy": lambda path, z: np.save(path, z.astype(np.float64)[None, :, :, None]),
    "lzw.tif": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16)),
    "float.tif": lambda path, z: cv2.imwrite(str(path), z, [cv2.IMWRITE_TIFF_COMPRESSION, 5]),
    "half.tif": lambda path, z: tifffile.imwrite(path, z.astype(">f2"), tile=(16, 16), byteorder=">", bigtiff=True),
    "paeth.png": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16), [cv2.IMWRITE_PNG_COMPRESSION, 6]),
    "d.npz": lambda path, z: np.savez_compressed(path, depth=z, confidence=z / 2),
    "d.bin": lambda path, z: path.write_bytes(b"%d&%d&1&" % z.shape[::-1] + z.tobytes()),
    "d.exr": lambda path, z: write_exr(path, {"Y": z}),
    "piz.exr": lambda path, z: write_exr(path, {"Z": z.astype(np.float16)}, OpenEXR.PIZ_COMPRESSION),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_encoding_gives_the_stored_numbers(tmp_path, name):
    depth = np.rint(ramp())
    WRITERS[name](tmp_path / name, depth)
    np.testing.assert_array_equal(ps.read_depth(tmp_path / name), depth, strict=True)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name, ramp())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ps.InputError, match=name):
        ps.read_depth(path)


@settings(max_examples=300)
@given(st.sampled_from(list(WRITERS)), st.lists(st.tuples(st.integers(0, 500), st.integers(0, 255)), max_size=4))
def test_a_damaged_file_reads_or_is_refused(tmp_path_factory, name, damage):
    WRITERS[name](path := tmp_path_factory.getbasetemp() / name, ramp((9, 11)))
    data = bytearray(path.read_bytes())
    for place, byte in damage:
        data[place % len(data)] = byte
    path.write_bytes(data)
    try:
        assert ps.read_depth(path).ndim == 2
    except ps.InputError as error:
        assert name in str(error)


def test_a_picture_and_a_pickle_are_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), np.zeros((4, 4), np.uint8))
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    for name, cause in [("grey.png", "8-bit"), ("objects.npy", "pickle"), ("absent.exr", "no such file")]:
        with pytest.raises(ps.InputError, match=cause):
            ps.read_depth(tmp_path / name)


def test_a_frame_past_the_limit_is_refused_from_its_header(tmp_path):
    WRITERS["d.png"](path := tmp_path / "d.png", ramp())
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ps.InputError, match="60000×60000, and the limit"):
        ps.read_depth(path)
