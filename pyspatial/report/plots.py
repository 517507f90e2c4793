"""Lays out curves and camera paths. The page's template turns a `Plot` into SVG."""

from dataclasses import dataclass, field

import numpy as np

from pyspatial.figures import Lines, Paths
from pyspatial.geometry.poses import as_poses, pose_to_matrix
from pyspatial.geometry.upright import up_of_path, upright_from_world
from pyspatial.report.axes import Axis, outline
from pyspatial.schema import Floats, Poses
from pyspatial.spans import spread

LEFT_PX, RIGHT_PX, TOP_PX = 84, 904, 14
_FRUSTUMS = 24
_FRUSTUM_PX = 20
_CORNERS = np.array([[-0.6, -0.35, 1], [0.6, -0.35, 1], [0.6, 0.35, 1], [-0.6, 0.35, 1]])


@dataclass(frozen=True)
class Curve:
    name: str
    line: str
    frustums: str = ""
    start_px: list[float] | None = None


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    x: Axis
    y: Axis
    curves: list[Curve]
    marks_px: dict[str, list[float]] = field(default_factory=dict)
    caption: str = ""


def plot_lines(figure: Lines) -> Plot:
    curves = {name: np.column_stack(xy).astype(np.float64) for name, xy in figure.curves.items()}
    marks = {name: np.asarray(at, np.float64).ravel() for name, at in figure.marks.items()}
    points = np.vstack([np.empty((0, 2)), *curves.values()])
    x = Axis.around(np.concatenate([points[:, 0], *marks.values()]), LEFT_PX, RIGHT_PX, 0.0)
    y = Axis.around(points[:, 1], TOP_PX + 240, TOP_PX, 0.06).without_noise()
    return Plot(
        figure.title,
        figure.x_label,
        figure.y_label,
        x,
        y,
        [Curve(name, outline(_to_px(xy, x, y))) for name, xy in curves.items()],
        {name: np.unique(x.to_px(at[np.isfinite(at)]).round()).tolist() for name, at in marks.items() if at.size},
        "" if np.isfinite(points).all(axis=1).any() else "Nothing could be measured.",
    )


def plot_paths(figure: Paths) -> Plot:
    paths = {name: as_poses(poses).reshape(-1, 7) for name, poses in figure.world_from_cam.items()}
    poses = np.vstack([np.empty((0, 7)), *paths.values()])
    right, up, back = upright_from_world(poses, figure.up or up_of_path(next(iter(paths.values()), poses)))
    plan_from_world = np.array([right, -back])
    x, y = _equal_axes(poses[np.isfinite(poses).all(axis=1), :3] @ plan_from_world.T)
    # An axis of the world may run leftward or downward here, and keeps its own numbers.
    x, y = (
        axis if direction.sum() > 0 else Axis(-axis.high, -axis.low, axis.end_px, axis.start_px)
        for axis, direction in zip((x, y), plan_from_world, strict=True)
    )
    shown = np.abs(plan_from_world).argmax(axis=1)
    curves = []
    for name, path in paths.items():
        known = path[np.isfinite(path).all(axis=1)]
        start = _to_px(known[:1, shown], x, y).round(1).ravel().tolist()
        line = outline(_to_px(path[:, shown], x, y))
        curves.append(Curve(name, line, _frustums(known, shown.tolist(), x, y), start or None))
    up_axis = "−" * int(up.sum() < 0) + "xyz"[abs(up).argmax()]
    caption = (
        f"Seen from above{'' if figure.up else f', taking {up_axis} for up as the motion suggests'}. "
        "A ring marks the start, and each frustum opens along its pose's z axis, where a camera looks."
    )
    return Plot(figure.title, "xyz"[shown[0]], "xyz"[shown[1]], x, y, curves, caption=caption)


def _equal_axes(plan: Floats) -> tuple[Axis, Axis]:
    low, high = (plan.min(axis=0), plan.max(axis=0)) if len(plan) else np.zeros((2, 2))
    size_px = np.array([RIGHT_PX - LEFT_PX, 440])
    units_per_px = ((high - low) / (size_px - 4 * _FRUSTUM_PX)).max()
    if units_per_px < 1e-12 * max(1, np.abs(high).max()):  # The camera only turns.
        units_per_px = 1e-3 * max(1, 1e-6 * np.abs(high).max())
    low, high = ((low + high + sign * units_per_px * size_px) / 2 for sign in (-1, 1))
    return Axis(low[0], high[0], LEFT_PX, RIGHT_PX), Axis(low[1], high[1], TOP_PX + size_px[1], TOP_PX)


def _frustums(world_from_cam: Poses, shown: list[int], x: Axis, y: Axis) -> str:
    matrices = pose_to_matrix(world_from_cam[spread(range(len(world_from_cam)), _FRUSTUMS)])
    length = _FRUSTUM_PX * (x.high - x.low) / (RIGHT_PX - LEFT_PX)
    apex, (a, b, c, d), gap = np.zeros(3), length * _CORNERS, np.full(3, np.nan)
    wire = np.array([apex, a, b, apex, c, d, apex, gap, a, d, gap, b, c, gap])
    in_world = wire @ matrices[:, :3, :3].transpose(0, 2, 1) + matrices[:, None, :3, 3]
    return outline(_to_px(in_world.reshape(-1, 3)[:, shown], x, y))


def _to_px(points: Floats, x: Axis, y: Axis) -> Floats:
    return np.column_stack([x.to_px(points[:, 0]), y.to_px(points[:, 1])])
