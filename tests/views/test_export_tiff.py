import io
import zipfile

import numpy as np
import OpenEXR
import pytest
import tifffile

import pyspatial
from pyspatial.export.tiff import export_tiff


def test_a_tiff_holds_the_stored_depth_without_the_viewmodel(capture, tmp_path):
    export_tiff(capture, tmp_path / "out")
    with zipfile.ZipFile(capture / "depth.zip") as archive:
        stored = OpenEXR.File(io.BytesIO(archive.read("depth_10.exr"))).channels()["Z"].pixels
    written = tifffile.imread(tmp_path / "out" / "depth" / "000010.tiff")
    assert written.dtype == np.float32
    np.testing.assert_array_equal(written, np.where(stored > 1.05, stored, np.nan))


def assert_same_geometry(source, exported, intrinsics=None):
    before, after = pyspatial.open_dataset(source, intrinsics=intrinsics), pyspatial.open_dataset(exported)
    for name in ("frame", "timestamp_ns", "intrinsics", "up"):
        np.testing.assert_array_equal(getattr(after, name), getattr(before, name))
    np.testing.assert_allclose(*(pyspatial.pose_to_matrix(one.world_from_cam) for one in (before, after)), atol=1e-12)
    expected = pyspatial.check(source, intrinsics=intrinsics).metrics["consistency"]
    assert pyspatial.check(exported).metrics["consistency"] == pytest.approx(expected, rel=1e-4)


def test_a_capture_keeps_its_consistency(capture, tmp_path):
    export_tiff(capture, tmp_path / "out")
    assert_same_geometry(capture, tmp_path / "out")
    assert pyspatial.check(tmp_path / "out").ok
    assert pyspatial.scan_poses(tmp_path / "out/poses.txt").collect()["frame"][:3].to_list() == [0, 2, 4]


@pytest.mark.parametrize(
    ("name", "intrinsics"), [("tum_fr1_rpy", [517.3, 516.5, 318.6, 255.3]), ("tartanair_v2", None), ("replica", None)]
)
def test_real_data_keeps_its_consistency(real_data, tmp_path, name, intrinsics):
    export_tiff(real_data / "rgbd" / name, tmp_path / "out", intrinsics=intrinsics)
    assert_same_geometry(real_data / "rgbd" / name, tmp_path / "out", intrinsics)


def test_the_flag_travels(flagged_capture, tmp_path):
    assert export_tiff(flagged_capture, tmp_path / "out").details["non_trainable"] is True
    with tifffile.TiffFile(tmp_path / "out" / "depth" / "000000.tiff") as tiff:
        assert "non_trainable: true" in tiff.pages[0].description
    with pytest.raises(pyspatial.InputError, match="inspect_only"):
        pyspatial.open_dataset(tmp_path / "out")


def test_only_an_earlier_export_is_replaced(make_dataset, tmp_path):
    root = make_dataset([5.0] * 2)
    assert all(export_tiff(root, tmp_path / "out").ok for _ in range(2))
    (tmp_path / "out" / "depth" / "000007.tiff").write_text("mine")
    with pytest.raises(pyspatial.InputError, match=r"000007\.tiff"):
        export_tiff(root, tmp_path / "out")
    with pytest.raises(pyspatial.InputError, match="overlaps"):
        export_tiff(root, root / "depth")


def test_a_damaged_map_is_named_and_left_out(make_dataset, tmp_path):
    root = make_dataset([5.0] * 3)
    (root / "depth" / "1.npy").write_bytes(b"damaged")
    assert export_tiff(root, tmp_path / "out").findings[0].frames == [1]
    assert pyspatial.open_dataset(tmp_path / "out").frame.tolist() == [0, 2]


def test_a_map_of_another_size_is_left_out(make_dataset, tmp_path):
    root = make_dataset([5.0] * 3)
    np.save(root / "depth" / "2.npy", np.ones((9, 11), np.float32))
    assert export_tiff(root, tmp_path / "out").findings[0].frames == [2]
