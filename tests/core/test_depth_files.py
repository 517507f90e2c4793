import struct
import zlib

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import pyspatial as ps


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
    np.testing.assert_array_equal(ps.read_depth(path), openexr_reads(path, "Z"), strict=True)


@pytest.mark.parametrize("name", ["zip", "piz", "dwaa_v2", "dwab_v2"])
def test_a_real_picture_is_not_taken_for_depth_but_a_named_channel_reads(real_data, name):
    path = real_data / "exr" / f"comp_{name}.exr"
    with pytest.raises(ps.InputError, match="no channel Z, only A, B, G, R"):
        ps.read_depth(path)
    np.testing.assert_allclose(ps.read_depth(path, channel="G"), openexr_reads(path, "G"), 1e-2 * ("dwa" in name))


def test_subsampled_exr_is_refused(real_data):
    with pytest.raises(ps.InputError, match=r"comp_b44.exr.*subsampl"):
        ps.read_depth(real_data / "exr" / "comp_b44.exr")


WRITERS = {
    "d.png": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16)),
    "d.pgm": lambda path, z: cv2.imwrite(str(path), z.astype(np.uint16)),
    "packed.png": lambda path, z: cv2.imwrite(str(path), z.view(np.uint8).reshape(*z.shape, 4)),
    "d.TIFF": lambda path, z: tifffile.imwrite(path, z, compression="zlib"),
    "d.npy": lambda path, z: np.save(path, z.astype(np.float64)[None, :, :, None]),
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
