"""What a fit of the calibration has shown, in words and as findings. `check` and `diagnose` both say it from here."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pyspatial.diagnosis.calibration import SLOTS, Sample, changed_intrinsics
from pyspatial.diagnosis.corrections import CAUSES, Estimate, Explanation
from pyspatial.diagnosis.solver import resolution
from pyspatial.findings import Cause, Finding, Severity
from pyspatial.thresholds import GROSS_CHANGE, GROSS_EXCESS, GROSS_LAG, HARMLESS_RESOLUTIONS, LOOSE_EXCESS, SOUND_EXCESS

POINTS = {
    **dict.fromkeys(("focal", "fx", "fy"), "focal"),
    **dict.fromkeys(("cx", "cy"), "centre"),
    "k1": "distortion",
    **dict.fromkeys(("mount_rotation", "mount_position"), "mount"),
    **dict.fromkeys(("lag", "lag_drift"), "lag"),
    "depth_scale": "scale",
    "depth_offset": "offset",
    **dict.fromkeys(("position_drift", "rotation_drift"), "drift"),
}
"""The point of a diagnosis that each quantity belongs to."""
_NOUNS = {
    "focal": "the focal length",
    "centre": "the principal point",
    "distortion": "lens distortion",
    "mount": "the camera's mount on the posed body",
    "lag": "a lag",
    "scale": "the depth's scale",
    "offset": "an offset in the depth",
    "drift": "drift in the poses",
}
_CODES: dict[Cause | None, str] = {
    "intrinsics": "wrong-intrinsics",
    "mount": "wrong-mount",
    "depth-values": "wrong-depth-values",
    None: "pose-drift",
}


def error_phrase(error: float | None, *, of_depth: bool) -> str:
    if error is None or not math.isfinite(error):
        return "no overlap"
    amount, unit = (100 * error, "%") if of_depth else (error, "px")
    return f"{float(f'{amount:.2g}'):g} {unit}"


def measured_values(explanation: Explanation) -> dict[str, tuple[list[float], list[float]]]:
    """Each corrected quantity as it should be, with its sigma: pixels, degrees, and the poses' and clock's units."""
    sample, values = explanation.stored.sample, {}
    intrinsics = changed_intrinsics(sample.intrinsics[0, 0], explanation.changes)
    for name, estimate in explanation.corrections.items():
        value, sigma = estimate.value, estimate.sigma
        if name in ("focal", "fx", "fy"):
            value = intrinsics[[int(name == "fy")]]
            sigma = sigma * value
        elif name in ("cx", "cy"):
            value = intrinsics[[2 + (name == "cy")]]
        elif name == "depth_scale":
            value = np.exp(value)
            sigma = sigma * value
        elif "rotation" in name:
            value, sigma = np.degrees(value), np.degrees(sigma)
        elif "lag" in name:
            value, sigma = value * sample.frame_length[0], sigma * sample.frame_length[0]
        values[name] = value.tolist(), sigma.tolist()
    return values


def correction_phrases(explanation: Explanation) -> dict[str, str]:
    """A phrase for each corrected quantity."""
    sample = explanation.stored.sample
    fx, fy, cx, cy = (f", not {each:.5g}" * ("focal" not in explanation.unknown) for each in sample.intrinsics[0, 0])
    stream, phrases = "depth" if sample.kind else "colour", {}
    for name, (values, sigmas) in measured_values(explanation).items():
        value, size = _with_sigma(values[0], sigmas[0]), _with_sigma(math.hypot(*values), math.hypot(*sigmas))
        vector = ", ".join(f"{round(part / math.hypot(*values), 2) + 0:g}" for part in values)
        amount = _time_phrase(values[0], sigmas[0], sample)
        phrases[name] = {
            "focal": f"a focal length of {value} px{fx}",
            "fx": f"fx {value} px{fx}",
            "fy": f"fy {value} px{fy}",
            "cx": f"cx {value} px{cx}",
            "cy": f"cy {value} px{cy}",
            "k1": f"radial distortion k1 changed by {value}",
            "mount_rotation": f"the camera turned {size}° on the posed body, about ({vector})",
            "mount_position": f"the camera {size} from the posed point, towards ({vector})",
            "lag": f"{stream} that {'leads' if values[0] > 0 else 'lags'} its poses by {amount}",
            "lag_drift": f"{stream} that {'gains' if values[0] > 0 else 'loses'} {amount} over the recording",
            "depth_scale": f"distances that are {value} times those of the poses",
            "depth_offset": f"an offset of {value} in the stored depth",
            "position_drift": f"positions that drift by {size} a frame",
            "rotation_drift": f"rotations that drift by {size}° a frame",
        }[name]
    return phrases


def nouns(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_NOUNS[POINTS[name]] for name in names))


def nothing_fits(explanation: Explanation) -> str:
    if not explanation.suspects:
        return "no convention or calibration explains that"
    return f"the motion cannot show whether that is from {' or '.join(nouns(explanation.suspects))}"


def calibration_findings(explanation: Explanation, tolerance: float | None = None) -> Iterator[Finding]:
    """A finding for each cause that was shown, or else one that says how much is wrong and names none.

    An error within `tolerance`, in the unit of the sample's errors, makes them notes.
    """
    stored, sample = explanation.stored, explanation.stored.sample
    before, after, floor = (
        error_phrase(state.error, of_depth=bool(sample.kind))
        for state in (stored, explanation.corrected, explanation.floor)
    )
    is_accepted = tolerance is not None and (stored.error or 0) <= tolerance

    def severity(is_gross: bool) -> Severity:
        return "info" if is_accepted else "error" if is_gross else "warning"

    if travel := _missing_travel(explanation):
        yield Finding(
            "no-travel",
            severity(True),
            f"The poses never leave one place, but the depth shows the camera travel about {travel:.2g} from one "
            f"compared frame to the other ({floor} against {before}). Restore the positions.",
        )
        return
    stream, noun = ("depth", "depth") if sample.kind else ("color", "colour")
    phrases = correction_phrases(explanation)
    for cause in dict.fromkeys(CAUSES[name] for name in phrases):
        names = [name for name in phrases if CAUSES[name] == cause]
        is_gross = any(_is_gross(name, explanation.corrections[name], sample) for name in names)
        remedy = "Save the correction with `pyspatial diagnose --write`." if cause else "Estimate the poses anew."
        yield Finding(
            _CODES.get(cause, f"{stream}-lag"),
            severity(is_gross if cause else stored.cost - explanation.floor.cost > GROSS_EXCESS),
            f"The data shows {', and '.join(phrases[name] for name in names)}. "
            f"The error falls from {before} to {after}{' with the other corrections' * (len(names) < len(phrases))}. "
            f"{remedy}",
            cause=cause,
        )
    is_material = (explanation.corrected.error or 0) > HARMLESS_RESOLUTIONS * resolution(sample)
    is_gross = explanation.excess > GROSS_EXCESS and is_material
    if (varying := explanation.varying) and varying.changes[:, SLOTS["relative_scale"]].any():
        change = np.median(abs(varying.changes[:, SLOTS["relative_scale"]]))
        yield Finding(
            "depth-scale-varies",
            severity(change > GROSS_CHANGE * sample.units[SLOTS["relative_scale"].start]),
            f"The depth's scale differs by about {change:.2%} from frame to frame, as that of estimated depth does. "
            f"That is an error of {before}, against {floor} without it. "
            "Align the maps, or accept it with `pyspatial check --tolerance`.",
            cause="depth-values",
        )
    elif varying:
        low, high = (np.quantile(varying.changes[:, SLOTS["lag"]], [0.1, 0.9]).round(1) + 0) * sample.frame_length[0]
        is_helped = varying.costs < stored.costs - SOUND_EXCESS
        before, floor = (
            error_phrase(
                float(np.median(np.nan_to_num(state.errors[is_helped], nan=np.inf))), of_depth=bool(sample.kind)
            )
            for state in (stored, varying)
        )
        yield Finding(
            f"{stream}-lag",
            severity(max(-low, high) >= GROSS_LAG[sample.frame_length[1]]),
            f"The {noun} leads its poses by a time that changes, from {low:.2g} to {high:.2g} "
            f"{sample.frame_length[1]}. Where it is not 0, the error falls from {before} to {floor} with that. "
            + ("`pyspatial diagnose --write` finds where it changes." if sample.kind else "Pair them anew."),
            cause="lag",
        )
    elif (explanation.excess > LOOSE_EXCESS and is_material) or (explanation.suspects and not phrases):
        doubted = "poses and the calibration" if explanation.suspects else "poses"
        yield Finding(
            "loose-poses",
            severity(is_gross or explanation.is_miscalibrated),
            f"The {noun} agrees with itself better under other motion than the poses give ({floor} against {after}), "
            f"and {nothing_fits(explanation)}. Check how the {doubted} were made.",
        )


def _missing_travel(explanation: Explanation) -> float | None:
    """How far free motion moves the camera, if the poses never do and that clearly costs them."""
    stored, floor = explanation.stored, explanation.floor
    sample, positions = stored.sample, stored.sample.world_from_body[:, :3]
    if not sample.kind or (np.nanmax(positions, axis=0) != np.nanmin(positions, axis=0)).any():
        return None
    travel = float(np.median(np.linalg.norm(sample.b_from_a(floor.changes)[:, :3], axis=1))) / sample.translation_factor
    is_mount = {CAUSES[name] for name in explanation.corrections} == {"mount"}  # As on a pan-tilt head.
    is_clear = stored.cost - floor.cost > 2 * SOUND_EXCESS and travel > sample.units[SLOTS["motion"].start] / 2
    return travel if is_clear and not (is_mount or explanation.varying) else None


def _is_gross(name: str, estimate: Estimate, sample: Sample) -> bool:
    length, unit = sample.frame_length
    return abs(estimate.value[0]) * length >= GROSS_LAG[unit] if "lag" in name else estimate.is_gross


def _time_phrase(value: float, sigma: float, sample: Sample) -> str:
    if sample.frame_length[1] == "s":
        return f"{_with_sigma(1000 * abs(value), 1000 * sigma)} ms"
    return f"{_with_sigma(abs(value), sigma)} frames"


def _with_sigma(value: float, sigma: float) -> str:
    """To the sigma's first digit."""
    digits = max(-math.floor(math.log10(max(sigma, 1e-9))), 0)
    return f"{value:.{digits}f} ± {sigma:.{digits}f}"
