"""What each SLAM system takes, and a rig made to suit it."""

import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError
from pyspatial.export.frame_pixels import GREY8, GREY16, RGB8
from pyspatial.findings import Finding
from pyspatial.formats.calibration import NOISE, basalt, openvins, orbslam3, vins
from pyspatial.formats.calibration.refit import refit, refit_finding
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig

BAG_FILE, TIMES = "recording.bag", "times.txt"


@dataclass(frozen=True)
class System:
    title: str
    write: Callable[[Rig, float, float], dict[str, str]]
    """Its calibration's files, from the rig and the rates of the camera and the IMU."""
    models: Mapping[str, int]
    loads: Collection[str]
    command: str
    """`{out}` is the exported folder."""
    reads_bags: bool = False
    """Those that do also have a setting for the camera's time offset. The others get restamped frames."""


SYSTEMS = {
    "orbslam3": System(
        "ORB-SLAM3",
        orbslam3.write,
        orbslam3.MODELS,
        (GREY8, RGB8),
        f"Examples/{{example}} Vocabulary/ORBvoc.txt {{out}}/{orbslam3.FILE} {{out}} {{out}}/{TIMES}",
    ),
    "basalt": System(
        "Basalt",
        basalt.write,
        basalt.MODELS,
        (GREY8, GREY16),  # Of a colour frame it takes the blue channel.
        f"basalt_vio --dataset-type euroc --dataset-path {{out}} --cam-calib {{out}}/{basalt.FILE} "
        "--save-trajectory tum",
    ),
    "openvins": System(
        "OpenVINS",
        openvins.write,
        openvins.MODELS,
        (GREY8,),
        f"rosrun ov_msckf ros1_serial_msckf {{out}}/{openvins.FILE} _path_bag:={{out}}/{BAG_FILE} "
        "_save_total_state:=true _filepath_est:=./state_estimate.txt _filepath_std:=./state_deviation.txt",
        reads_bags=True,
    ),
    "vins-fusion": System(
        "VINS-Fusion",
        vins.write,
        vins.MODELS,
        (GREY8,),
        f"rosrun vins vins_node {{out}}/{vins.FILE} & rosbag play --delay 3 {{out}}/{BAG_FILE}",
        reads_bags=True,
    ),
}


def suit(rig: Rig, to: str, findings: list[Finding]) -> tuple[Rig, float | None]:
    """The rig with the cameras and models that a system can use, and the largest error in pixels of any refit."""
    system, names = SYSTEMS[to], [name for name in (LEFT, RIGHT) if name in rig.cameras]
    if RIGHT in names:
        rig.require(RIGHT, LEFT)
    if to == "basalt" and not rig.overlap(LEFT, RIGHT):
        raise InputError("Basalt needs two cameras that see the same. Use --to openvins or orbslam3.", "unsupported")
    if RIGHT in names and to != "openvins" and not rig.overlap(LEFT, RIGHT):
        names.remove(RIGHT)
        message = f"The cameras do not see the same, so {system.title} gets {LEFT} alone. OpenVINS can use both."
        findings.append(Finding("no-overlap", "info", message))
    if to != "orbslam3" and rig.a_from_b(IMU, LEFT) is None:
        raise InputError(
            f"{system.title} needs to know where the IMU is. Give --calibration a camchain with T_cam_imu.",
            "no-imu-extrinsic",
        )
    if missing := [name for name in NOISE if name not in rig[IMU].noise]:
        lack, remedy = (
            f"The calibration lacks {', '.join(missing)}",
            "Give Kalibr's imu.yaml as a further --calibration.",
        )
        if to != "orbslam3":
            raise InputError(f"{lack}, which {system.title} needs. {remedy}", "no-imu-noise")
        findings.append(
            Finding("no-imu-noise", "warning", f"{lack}, so no inertial run can use the settings. {remedy}")
        )
    fits = {name: refit(rig.cameras[name], system.models) for name in names}
    if to == "orbslam3" and len({fit.camera.model for fit in fits.values()}) > 1:  # It has one model for both.
        fits = {name: refit(rig.cameras[name], {"kannala_brandt": 4}) for name in names}
    changed = {name: fit for name, fit in fits.items() if fit.camera != rig.cameras[name]}
    for name, fit in changed.items():
        findings.append(refit_finding(fit, f"{system.title} cannot take {name}'s {rig.cameras[name].model}"))
    sensors = {name: replace(rig[name], cameras=Cameras.of(fit.camera)) for name, fit in fits.items()}
    return Rig(sensors | {IMU: rig[IMU]}), max((fit.max_px for fit in changed.values()), default=None)


def command(to: str, rig: Rig, out: Path, has_imu: bool) -> str:
    folder, program = ("Stereo", "stereo") if RIGHT in rig.cameras else ("Monocular", "mono")
    if has_imu and rig.a_from_b(IMU, LEFT) is not None and len(rig[IMU].noise) == len(NOISE):
        folder, program = f"{folder}-Inertial", f"{program}_inertial"
    return SYSTEMS[to].command.format(out=shlex.quote(str(out.absolute())), example=f"{folder}/{program}_euroc")
