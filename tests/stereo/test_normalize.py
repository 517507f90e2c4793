import json
import math
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

import pyspatial
from pyspatial import DataError, InputError, normalize
from pyspatial.io import stamped_csv

T0 = 1_700_000_000_000_000_000


def test_the_layout_byte_for_byte(tmp_path, contents, synthetic):
    raw, frames = tmp_path / "raw", tmp_path / "elsewhere"
    raw.mkdir(), frames.mkdir()
    (raw / "a.PNG").write_text("left"), (frames / "b.png").write_text("right")
    (raw / "left_frames.csv").write_text("timestamp_ns,source_path\n10,a.PNG\n")
    (raw / "right_frames.csv").write_text(f"timestamp_ns,source_path\n10,{frames}/b.png\n")
    samples = f"{synthetic.IMU_HEADER}\n10,0.10,1e-3,-0,0,0,9.8100\n20,1,2,3,4,5,6"
    (raw / "imu_samples.csv").write_text(samples)
    rig = {"left_camera": "l", "right_camera": "r", "imu": {}}
    original = {"sequence_id": "s", "timestamp_unit": "ns", "rig": rig, "extra": [1.5]}
    (raw / "sequence.json").write_text(json.dumps(original))

    normalize(raw, tmp_path / "out")

    metadata = original | {
        "raw_layout": {
            "left_index_path": "left_frames.csv",
            "right_index_path": "right_frames.csv",
            "imu_samples_path": "imu_samples.csv",
        },
        "normalized_layout": {
            "left_image_dir": "stereo/left",
            "right_image_dir": "stereo/right",
            "stereo_timestamps_path": "stereo/timestamps.csv",
            "imu_path": "imu/data.csv",
        },
        "counts": {"stereo_pairs": 1, "imu_samples": 2},
        "timestamp_range_ns": {"first": 10, "last": 10},
        "imu_coverage_ns": {"first": 10, "last": 20},
    }
    assert contents(tmp_path / "out") == {
        "sequence.json": (json.dumps(metadata, indent=2) + "\n").encode(),
        "stereo/left/10.png": b"left",
        "stereo/right/10.png": b"right",
        "stereo/timestamps.csv": b"timestamp_ns,left_path,right_path\n10,left/10.png,right/10.png\n",
        "imu/data.csv": f"{samples}\n".encode(),
    }


def at(row, change):
    return lambda lines: [*lines[:row], change(lines[row]), *lines[row + 1 :]]


FAULTS = {
    "frame stamp": ("left_frames.csv", at(2, lambda row: "x" + row), "bad-timestamp", "line 3"),
    "imu stamp": ("imu_samples.csv", at(900, lambda row: row.replace(",", ".5,", 1)), "bad-timestamp", "line 901"),
    "negative stamp": ("imu_samples.csv", at(1, lambda row: "-" + row), "bad-timestamp", "line 2"),
    "formula": ("imu_samples.csv", at(9, lambda row: "#VALUE!" + row[19:]), "bad-timestamp", "line 10"),
    "spreadsheet": ("left_frames.csv", at(1, lambda row: "1.7E+18" + row[19:]), "rounded-timestamp", "line 2"),
    "order": ("right_frames.csv", lambda lines: [lines[0], *lines[:0:-1]], "out-of-order", "line 3"),
    "repeat": ("imu_samples.csv", lambda lines: [*lines[:6], "", *lines[5:]], "out-of-order", "line 8"),
    "gap": ("right_frames.csv", lambda lines: lines[:3] + lines[4:], "stereo-gap", "line 4"),
    "late imu": ("imu_samples.csv", lambda lines: lines[:1] + lines[22:], "imu-coverage", "line 2"),
    "early imu": ("imu_samples.csv", lambda lines: lines[:131], "imu-coverage", "line 131"),
    "jpeg": ("left_frames.csv", at(4, lambda row: row.replace(".png", ".jpg")), "not-png", "line 5"),
    "no file": ("left_frames.csv", at(4, lambda row: row.replace(".png", "x.png")), "missing-frame", "line 5"),
    "header": ("left_frames.csv", at(0, str.upper), "wrong-header", "line 1"),
    "empty": ("left_frames.csv", lambda lines: lines[:1], "no-rows", "line 2"),
    "nan": ("imu_samples.csv", at(7, lambda row: row.rpartition(",")[0] + ",nan"), "not-finite", "line 8"),
    "short": ("imu_samples.csv", at(7, lambda row: row.rpartition(",")[0]), "ragged-row", "line 8"),
    "long": ("imu_samples.csv", at(7, lambda row: row + ",1"), "ragged-row", "line 8"),
    "quote": ("imu_samples.csv", at(700, lambda row: '"' + row), "ragged-row", "line 701"),
    "inner bom": ("imu_samples.csv", at(1, lambda row: "\ufeff" + row), "bad-timestamp", "line 2"),
    "unit": ("sequence.json", lambda lines: [x.replace('"ns"', '"us"') for x in lines], "bad-metadata", "'us'"),
    "rig": ("sequence.json", lambda lines: [x.replace('"imu"', '"x"') for x in lines], "bad-metadata", "rig.imu"),
}


@pytest.mark.parametrize(("name", "change", "code", "place"), FAULTS.values(), ids=FAULTS)
def test_a_fault_stops_before_writing(cli, raw, edit, tmp_path, monkeypatch, name, change, code, place):
    monkeypatch.setattr(stamped_csv, "_BLOCK_BYTES", 20_000)
    edit(raw / name, change)
    outcome = cli("normalize", raw, "--out", tmp_path / "new/out", "--json")
    assert (outcome.status, outcome.codes) == (1, [code])
    assert name in outcome.stderr and place in outcome.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["sequence.json", "left_frames.csv", "right_frames.csv", "imu_samples.csv"])
def test_a_missing_file_exits_with_2(cli, raw, tmp_path, name):
    (raw / name).unlink()
    outcome = cli("normalize", raw, "--out", tmp_path / "out")
    assert outcome.status == 2 and f"missing {name}" in outcome.stderr


SAVED = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,\n", 3) + "\n",
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join('"{}"\n'.format(row.replace(",", '","')) for row in text.splitlines()),
    "exponents": lambda text: re.sub(r"(?m)^(\d)(\d{18})", r"\1.\2E+18", text),
    "last comma": lambda text: text.rstrip() + ",",
    "backslashes": lambda text: text.replace("/", "\\"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(raw, tmp_path, contents, save):
    normalize(raw, tmp_path / "clean")
    for path in raw.glob("*.csv"):
        path.write_bytes(save(path.read_text()).encode())
    normalize(raw, tmp_path / "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_frames_are_copies_unless_linked(raw, tmp_path):
    for link in (False, True):
        normalize(raw, tmp_path / "out", link=link)
        assert (tmp_path / f"out/stereo/left/{T0}.png").samefile(raw / "source/left/000000.png") == link


def test_an_interrupted_run_leaves_the_earlier_output(raw, tmp_path, contents, monkeypatch):
    normalize(raw, tmp_path / "out")
    before = contents(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pyspatial._native.copy_files", interrupt)
    with pytest.raises(KeyboardInterrupt):
        normalize(raw, tmp_path / "out")
    assert contents(tmp_path) == before


def test_inputs_and_strangers_are_never_replaced(raw, edit, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(InputError, match="overlaps"):
        normalize(raw, raw / "out")
    normalize(raw, out)
    (out / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        normalize(raw, out)
    (out / "notes.txt").unlink()
    edit(raw / "left_frames.csv", at(1, lambda _: f"{T0},{out}/stereo/left/{T0}.png"))
    with pytest.raises(InputError, match="overlaps"):
        normalize(raw, out)


def test_the_script_runs_the_manifest(repository, tmp_path):
    shutil.copytree(repository / "fixtures/stereo_raw", tmp_path / "fixtures/stereo_raw")
    manifest = repository / "manifests/stereo_imu_fixture_normalization.json"
    script = repository / "scripts/prepare_stereo_imu_sequence.py"
    subprocess.run([sys.executable, script, "--manifest", manifest], cwd=tmp_path, check=True)
    report = (tmp_path / "reports/out/stereo_imu_fixture_normalization.md").read_text()
    assert "- Stereo pairs: 12\n" in report and "make normalize-fixture" in report


def test_a_manifest_is_only_echoed(cli, raw, tmp_path):
    outputs = {"normalized_root": str(tmp_path / "out"), "report_path": str(tmp_path / "report.md")}
    manifest = {"sequence": {"name": "`<b>", "raw_root": str(raw)}, "outputs": outputs, "notes": "# a\n<b>"}
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    assert cli("normalize", "--manifest", tmp_path / "m.json").status == 0
    report = (tmp_path / "report.md").read_text()
    assert "`` `<b> ``" in report and report.endswith("\n    # a\n    <b>\n")
    del outputs["report_path"]
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    assert "outputs.report_path" in cli("normalize", "--manifest", tmp_path / "m.json").stderr


def test_tables_of_many_sequences(raw, tmp_path, synthetic):
    normalize(raw, tmp_path / "out")
    stereo, imu = pyspatial.scan_stereo([raw, tmp_path / "out"]).collect(), pyspatial.scan_imu(raw).collect()
    assert stereo.columns == ["source", "frame", "timestamp_ns", "left_path", "right_path"]
    assert stereo.row(13)[1:4] == (1, T0 + 50_000_000, f"{tmp_path}/out/stereo/left/{T0 + 50_000_000}.png")
    assert imu.equals(pl.read_csv((raw / "imu_samples.csv").read_bytes()))


@pytest.mark.parametrize(("separator", "in_seconds"), [(" ", True), (",", True), (";", False), ("\t", False)])
def test_an_imu_file_in_free_form(raw, tmp_path, separator, in_seconds):
    rows = (raw / "imu_samples.csv").read_text().splitlines()[1:]
    rows = [f"{row[:10]}.{row[10:]}" if in_seconds else row for row in rows]
    (tmp_path / "imu.txt").write_text("A title\n" + "\n".join(rows).replace(",", separator))
    assert pyspatial.scan_imu(tmp_path / "imu.txt").collect().equals(pyspatial.scan_imu(raw).collect())


@pytest.mark.parametrize(
    "text",
    [
        "time [us],ax,ay,az,gz,gy,gx\n5,1,2,3,4,5,6\n",
        "t,x_acc,y_acc,z_acc,x_gyro,y_gyro,z_gyro\n5000,1,2,3,6,5,4\n",
        "Time,MagX,GyroX,GyroY,GyroZ,AccX,AccY,AccZ,Temp\n5000,9,6,5,4,1,2,3,30\n",
        "time,ax,ay,az,gx,gy,gz\nus,m/s2,m/s2,m/s2,rad/s,rad/s,rad/s\n5,1,2,3,6,5,4\n",
        "stamp,a.x,a.y,a.z,w.z,w.y,w.x\n5000,1,2,3,4,5,6\n",
        "t,acc0,acc1,acc2,gyr0,gyr1,gyr2\n5000,1,2,3,6,5,4\n",
        "t,ax,ay,az,roll_rate,pitch_rate,yaw_rate\n5000,1,2,3,6,5,4\n",
    ],
)
def test_an_imu_header_is_believed(tmp_path, text):
    (tmp_path / "imu.csv").write_text(text)
    assert pyspatial.scan_imu(tmp_path / "imu.csv").collect().rows() == [(5000, 6, 5, 4, 1, 2, 3)]


@pytest.mark.parametrize(
    "header",
    ["t,accel_x_g,accel_y_g,accel_z_g,gyro_x_dps,gyro_y_dps,gyro_z_dps", "t ax[g] ay[g] az[g] gx(°/s) gy(°/s) gz(°/s)"],
)
def test_the_units_in_an_imu_header_are_converted(tmp_path, header):
    (tmp_path / "imu.csv").write_text(f"{header}\n5,0,0,1,180,0,0\n", "utf-8")
    assert pyspatial.scan_imu(tmp_path / "imu.csv").collect().row(0) == pytest.approx((5, math.pi, 0, 0, 0, 0, 9.80665))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("time,mx,my,mz,ax,ay,az", "found time, mx"),
        ("t,ax,ay,az,p,q,u", "found t, ax"),
        ("seq,t,a,b,c,d,e", "column 2"),
    ],
)
def test_an_imu_header_that_contradicts_the_usual_order_is_refused(tmp_path, header, cause):
    (tmp_path / "imu.csv").write_text(f"{header}\n5,1,2,3,4,5,6\n")
    with pytest.raises(InputError, match=cause):
        pyspatial.scan_imu(tmp_path / "imu.csv")


def test_a_euroc_tree_s_imu_header_is_believed(raw, tmp_path):
    pyspatial.convert(raw, tmp_path / "asl", "asl")
    samples = pyspatial.scan_imu(raw).collect()
    samples[:, [0, 4, 5, 6, 1, 2, 3]].write_csv(tmp_path / "asl/mav0/imu0/data.csv")
    assert pyspatial.scan_imu(tmp_path / "asl").collect().equals(samples)


def test_metadata_keeps_digits_that_a_float_would_lose(raw, tmp_path):
    numbers = ['"t0": 1403715273.262142976', '"serial": 123456789012345678901234']
    (raw / "sequence.json").write_text(
        (raw / "sequence.json").read_text().replace("{", "{" + ",".join(numbers) + ",", 1)
    )
    normalize(raw, tmp_path / "out")
    assert all(number in (tmp_path / "out/sequence.json").read_text() for number in numbers)


def test_a_report_page_is_kept_out_of_the_input_and_the_output(raw, tmp_path, cli):
    for page in (raw / "page.html", tmp_path / "out/page.html"):
        assert cli("normalize", raw, "--out", tmp_path / "out", "--report", page).status == 2
        assert not page.exists()


def test_a_normalized_index_cannot_lead_outside(raw, edit, tmp_path):
    normalize(raw, tmp_path / "out")
    edit(tmp_path / "out/stereo/timestamps.csv", at(1, lambda row: row.replace("left/", "../../")))
    with pytest.raises(InputError, match="leads outside"):
        pyspatial.scan_stereo(tmp_path / "out")


def test_real_euroc_normalizes_and_its_uncut_indexes_do_not(real_data, raw, tmp_path, synthetic):
    mav0 = real_data / "vi/euroc_v101/mav0"

    def write_indexes(find):
        for side, camera in (("left", "cam0"), ("right", "cam1")):
            rows = [row.replace(",", f",{mav0}/{camera}/data/") for row in find(camera).read_text().split()[2:]]
            (raw / f"{side}_frames.csv").write_text("\n".join(["timestamp_ns,source_path", *rows]))

    samples = "\n".join([synthetic.IMU_HEADER, *(mav0 / "imu0/data.csv").read_text().splitlines()[1:], ""])
    (raw / "imu_samples.csv").write_text(samples)
    write_indexes(lambda camera: mav0 / camera / "data.csv")
    assert normalize(raw, tmp_path / "out").metrics["stereo_pairs"] == 10
    assert (tmp_path / "out/imu/data.csv").read_text() == samples
    write_indexes(lambda camera: real_data / f"vi/euroc_v101_uncut/{camera}.csv")
    with pytest.raises(DataError, match=r"stereo gap.*line 97 \(4 of its 99"):
        normalize(raw, tmp_path / "out")
