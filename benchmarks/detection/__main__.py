"""Put one fault at a time into good data, run `pyspatial.check` with its defaults, and count what it notices.

    python -m benchmarks.detection [capture] [good] [clips] [rgbd] [stereo] [--only TEXT] [--keep]

Run it from the project's root. PYSPATIAL_TEST_DATA names the real samples, and FAULTS_SEED picks other generated
ones. Each row gives the case, what `check` did and its first new message. MISS marks a fault that got less than it
must or a wrong `cause`, and good data that got an error or any cause. Digests are rewritten after each fault, as a
vendor's faulty pipeline would write them.
"""

import argparse
import re
import runpy
import sys

import pyspatial
from benchmarks.detection.captures import capture_faults, good_captures, trace_capture
from benchmarks.detection.clips import run_clips
from benchmarks.detection.edits import DATA, WORK
from benchmarks.detection.rgbd import RGBD, TUM_LENS, lay_out_hololens, rgbd_faults
from benchmarks.detection.scoring import Tally
from benchmarks.detection.stereo import stereo_faults


def run_group(group, run):
    if group == "capture":
        run("capture", trace_capture("capture"), capture_faults())
    if group == "good":
        for name, patches in good_captures():
            if run.only in name:
                run(name, trace_capture(re.sub(r"\W+", "_", name), 8, 4, **patches))
    if group == "clips":
        run_clips(DATA / "spatialvid", run)
    for name, (folder, *_) in RGBD.items() if group == "rgbd" else ():
        base = DATA / folder
        if name == "hololens" and not (base := WORK / name).exists():
            lay_out_hololens(DATA / folder, base)
        run(name, base, rgbd_faults(name), **({"intrinsics": TUM_LENS} if name == "tum" else {}))
    if group == "stereo":
        if not (WORK / "synthetic").exists():
            runpy.run_path("fixtures/make_stereo.py")["write_sequence"](WORK / "synthetic", frames=120, size=(320, 240))
            pyspatial.convert(DATA / "vi/euroc_v101", WORK / "euroc", to="stereo-raw", trim=True)
        for name in ("synthetic", "euroc"):
            run(name, WORK / name, stereo_faults())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", default=["capture", "good", "clips", "rgbd", "stereo"])
    parser.add_argument("--only", default="", help="only the cases whose name holds this")
    parser.add_argument("--keep", action="store_true", help=f"leave each faulty copy in {WORK / 'cases'}")
    args = parser.parse_args()
    tally = Tally(args.only, args.keep)
    for group in args.groups:
        run_group(group, tally)
    print(tally)
    sys.exit(bool(tally.missed))
