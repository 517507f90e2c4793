"""A lens in another model, for a system that lacks its own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Camera
from pyspatial.errors import InputError
from pyspatial.findings import Finding
from pyspatial.schema import Floats

NOTABLE_REFIT_PX = 1.0
"""SLAM and SfM weigh a feature as good to a pixel, so a refit that is further off than that is a warning."""
_WIDEST_DEG = 100
"""Past this lie the black corners of a fisheye's picture, where its calibration had nothing to go by."""
_STEPS = 60
_STARTS = {"double_sphere": (0.0, 0.5), "eucm": (0.5, 1.0), "mei": (1.0, 0.0, 0.0, 0.0, 0.0)}
"""Stereographic lenses, which see every ray. The other models start without distortion."""


@dataclass(frozen=True)
class Refit:
    camera: Camera
    rms_px: float = 0.0
    max_px: float = 0.0
    """How far a ray lands from where the original puts it, over the picture."""


def refit(camera: Camera, models: Mapping[str, int]) -> Refit:
    """The nearest camera in one of `models`, which gives the number of coefficients that each may use."""
    if camera.model in models and not any(camera.distortion[models[camera.model] :]):
        return Refit(camera)
    pixels, rays = camera.sample_view(_WIDEST_DEG)
    fits = [_fit(camera, model, free, pixels, rays) for model, free in models.items()] if len(rays) else []
    if not (fits := [fit for fit in fits if np.isfinite(fit.rms_px)]):
        raise InputError(f"No {' or '.join(models)} camera sees what this {camera.model} one does.", "unsupported")
    return min(fits, key=lambda fit: fit.rms_px)


def refit_finding(fit: Refit, lack: str) -> Finding:
    message = (
        f"{lack} as it is. Refitted as {fit.camera.model}, "
        f"it is off by {fit.rms_px:.2g} px RMS, and {fit.max_px:.2g} px at most."
    )
    return Finding("refitted", "warning" if fit.max_px > NOTABLE_REFIT_PX else "info", message)


def _fit(original: Camera, model: str, free: int, pixels: Floats, rays: Floats) -> Refit:
    """Levenberg-Marquardt on the pixel error. A step that loses a ray or leaves the model's range is refused."""
    start = _STARTS.get(model, (0.0,) * len(COEFFICIENTS[model]))

    def build(numbers: Floats) -> Camera:
        return Camera(model, tuple(numbers[:4].tolist()), (*numbers[4:].tolist(), *start[free:]), original.size)

    def errors(numbers: Floats) -> Floats:
        try:
            return (build(numbers).project(rays) - pixels).ravel()
        except InputError:
            return np.full(pixels.size, np.nan)

    # Models differ in what they call the focal length, but not in how a ray near the axis moves.
    near_axis, centre = [1e-6, 1e-6, 1.0], original.intrinsics[2:]
    focal = (original.project(near_axis) - centre) / build(np.array([1, 1, 0, 0, *start[:free]])).project(near_axis)
    numbers, damping = np.array([*focal, *centre, *start[:free]]), 1e-3
    error = errors(numbers)
    for _ in range(_STEPS if np.isfinite(error).all() else 0):
        slopes = np.nan_to_num([(errors(numbers + nudge) - error) / 1e-6 for nudge in 1e-6 * np.eye(len(numbers))])
        normal = slopes @ slopes.T
        trial = numbers - np.linalg.lstsq(normal + damping * np.diag(normal.diagonal()), slopes @ error, rcond=1e-15)[0]
        if (trial_error := errors(trial)) @ trial_error < error @ error:
            numbers, error, damping = trial, trial_error, damping / 10
        else:
            damping *= 10
    apart_px = np.hypot(*error.reshape(-1, 2).T)
    return Refit(build(numbers), float(np.sqrt(np.mean(apart_px**2))), float(apart_px.max()))
