"""The fewest changes to a calibration that explain its error, each with its uncertainty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from pyspatial.cameras import COEFFICIENTS
from pyspatial.diagnosis.calibration import SIZE, SLOTS, Sample, changes_of, slots_of
from pyspatial.diagnosis.solver import State, measure, solve
from pyspatial.findings import Cause
from pyspatial.schema import Floats, Ints

FROM_TRACKS = ("focal", "lag", "mount_rotation", "position_drift", "rotation_drift")
OWN_CAMERA = ("focal", "fx", "fy", "cx", "cy", "k1", "mount_rotation", "mount_position", "lag")
"""What tracks with depth can show of a second camera."""
CAUSES: dict[str, Cause | None] = {
    **dict.fromkeys(("focal", "fx", "fy", "cx", "cy", "k1"), "intrinsics"),
    **dict.fromkeys(("mount_rotation", "mount_position"), "mount"),
    **dict.fromkeys(("lag", "lag_drift"), "lag"),
    **dict.fromkeys(("depth_scale", "depth_offset"), "depth-values"),
    # Drift is no calibration. It is fitted so that none is blamed for it.
    **dict.fromkeys(("position_drift", "rotation_drift"), None),
}
FROM_DEPTH = tuple(CAUSES)

MAX_LAG_FRAMES = 24
PRICE = 0.12
"""A change must make the errors smaller by this, as a log ratio. Chance and real sensors' quirks give less."""
_PRICES = {"lag": 0.05, "depth_scale": 0.08, "focal": 0.1, "depth_offset": 0.15}
"""Common faults cost less, so that they win a tie."""
TIE = 0.035
"""Two explanations whose costs are this close cannot be told apart."""
SOUND_EXCESS, LEFT_OVER = 0.12, 0.25
"""Sound poses cost this much more than free motion. An explanation may leave that, and this share of what it found."""
SIGMAS = 4.0
_SLIGHT = 0.015
_FOCALS = frozenset({"focal", "fx", "fy"})
_MOST_CHANGES = 4
_FOLDS, _LEAST_FOLDS = 8, 3
_POINTS_WORTH = 50
"""The errors of a pair's points are shared, so that they are worth about this many independent ones."""
_FREE = ("motion", "relative_scale")


@dataclass(frozen=True)
class Estimate:
    """A change to what is stored, with one standard deviation."""

    value: Floats
    sigma: Floats
    units: Floats
    """The least change that is worth making."""

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.value / self.units))

    @property
    def is_shown(self) -> bool:
        spread = float(np.linalg.norm(self.sigma / self.units))
        return bool(self.size > max(spread, 1) and np.linalg.norm(self.value / self.sigma) > SIGMAS)


@dataclass(frozen=True)
class Explanation:
    stored: State
    corrected: State
    """The same as `stored` where there is nothing to correct."""
    floor: State
    """With each pair's motion free: the best that any poses could do."""
    corrections: dict[str, Estimate] = field(default_factory=dict)
    """Those that were shown to help, and those that had to be fitted."""
    suspects: list[str] = field(default_factory=list)
    """What would explain the error, where the data cannot say which it is."""
    varying: State | None = None
    """Where the error is explained by a lag or a depth scale that differs from pair to pair."""

    @property
    def changes(self) -> Floats:
        return self.corrected.changes[0]

    @property
    def excess(self) -> float:
        """What no correction has explained, as the log of the ratio of the errors to the floor's."""
        return self.corrected.cost - self.floor.cost


def explain(
    sample: Sample, candidates: Sequence[str], unknown: Sequence[str] = (), starts: Iterable[Floats] = ()
) -> Explanation:
    """Change as few of the `candidates` as bring the error down to the floor, on pairs that did not fit them.

    The `unknown` quantities have no stored value to keep, and are always fitted. `starts` are guesses at gross changes.
    """
    skipped = {*unknown, *({"k1"} - {*COEFFICIENTS[sample.model]}), *["fx"] * ("focal" in unknown)}
    names = [name for name in candidates if name not in skipped]
    stored = solve(measure(sample, changes_of()), unknown)
    start = min([stored, *(measure(sample, changes) for changes in starts)], key=lambda state: state.cost)
    full = solve(best_lag(start) if "lag" in names else start, [*unknown, *names])
    chosen, state, rivals = list[str](), stored, dict[str, tuple[str, ...]]()
    if stored.cost - full.cost > min(_PRICES.values()) and len(_folds(sample)) >= _LEAST_FOLDS:
        chosen, state, rivals = _Selection(stored, names, unknown).run(full)
    floor = free_fit(state)
    if chosen:
        full = solve(state, [*unknown, *names])
        chosen, state = _with_companions(state, chosen, names, unknown, full)
    estimates, held_out = _cross_validate(state, [*unknown, *chosen], full)
    nothing = Explanation(stored, stored, floor, _cross_validate(stored, unknown, full)[0] if chosen else estimates)

    material = [name for name in chosen if estimates[name].size >= 1]
    if not (material and _reaches_floor(stored, held_out, floor)):
        return replace(nothing, varying=_varying(stored, floor, [*unknown, *names]))
    shown = [name for name in material if name not in rivals and estimates[name].is_shown]
    doubted = [name for name in material if name not in shown]
    suspects = list(dict.fromkeys([*doubted, *(other for name in doubted for other in rivals.get(name, ()))]))
    corrected = measure(sample, _only(state.changes[0], [*unknown, *shown]))
    if stored.cost - corrected.cost < (stored.cost - state.cost) / 2 or not shown:
        return replace(nothing, suspects=list(dict.fromkeys([*shown, *suspects])))
    corrections = {name: estimates[name] for name in (*unknown, *shown)}
    return Explanation(stored, corrected, floor, corrections, [name for name in suspects if name not in shown])


def _with_companions(
    state: State, chosen: list[str], names: Sequence[str], unknown: Sequence[str], full: State
) -> tuple[list[str], State]:
    """A camera or mount that is wrong in one way is not trusted in the others, so those need only show."""
    for name in names:
        is_related = any(CAUSES[other] == CAUSES[name] for other in (*unknown, *chosen) if other != "depth_scale")
        if name in chosen or name == "focal" or not (CAUSES[name] and is_related) or {name, *chosen} >= {"focal", "fx"}:
            continue
        more = [*unknown, *chosen, name]
        if (
            _cross_validate(state, more, full)[0][name].is_shown
            and (fit := solve(state, more)).cost < state.cost - _SLIGHT
        ):
            chosen, state = [*chosen, name], fit
    return chosen, state


def _reaches_floor(before: State, after: State, floor: State) -> bool:
    allowed = SOUND_EXCESS + LEFT_OVER * (before.cost - floor.cost)
    return after.cost - floor.cost < allowed and after.cost < before.cost - min(_PRICES.values())


def free_fit(start: State) -> State:
    return solve(start, _FREE if start.sample.kind else _FREE[:1], each_pair=True)


def best_lag(start: State, *, each_pair: bool = False) -> State:
    """The best whole number of frames. A lag is the one quantity whose cost has many dips."""
    sample = start.sample
    sparse = sample.thinned(48)
    lags = np.array(sorted([*range(-8, 9), *range(10, MAX_LAG_FRAMES + 1, 2), *range(-MAX_LAG_FRAMES, -8, 2)], key=abs))
    # Past the end of the poses there is no motion left to compare.
    lags = lags[abs(lags) <= np.ptp(sample.pose_ticks) / sample.ticks_per_frame / 3]
    costs = np.array([measure(sparse, start.changes + changes_of(lag=lag)).costs for lag in lags])
    costs += PRICE * (lags != 0)[:, None]
    changes = start.changes.copy()
    changes[:, SLOTS["lag"].start] += lags[costs.argmin(axis=0) if each_pair else costs.mean(axis=1).argmin()]
    return start if (changes == start.changes).all() else measure(sample, changes)


class _Selection:
    """Ranks every small set of changes by a quadratic model of the cost, and fits the likely ones in full."""

    def __init__(self, stored: State, names: Sequence[str], unknown: Sequence[str]) -> None:
        self.unknown, self.slots = unknown, slots_of([*unknown, *names])
        self.sets = [
            chosen
            for count in range(_MOST_CHANGES + 1)
            for chosen in combinations(names, count)
            if "focal" not in chosen or not {"fx", "fy"} & {*chosen}
        ]
        has = np.array([[name in chosen for name in names] for chosen in self.sets])
        owners = np.array([np.isin(self.slots, slots_of([name])) for name in names])
        self.is_free = has @ owners | ~owners.any(axis=0)
        self.prices = has @ np.array([_PRICES.get(name, PRICE) for name in names])
        self.lacks = {
            name: ~(has @ np.array([other == name or {other, name} <= _FOCALS for other in names])) for name in names
        }
        self.fitted = {0: stored}

    def run(self, full: State) -> tuple[list[str], State, dict[str, tuple[str, ...]]]:
        """The best set and its fit; and for each change in it, any set without that change that does as well."""
        costs, guesses = self._predict(full)
        for index in np.argsort(costs)[:2]:
            self._fit(index, guesses[index])
        best = -1
        while best != (best := min(self.fitted, key=self._priced)):
            costs, guesses = self._predict(self.fitted[best])
            others = [np.where(self.lacks[name], costs, np.inf).argmin() for name in self.sets[best]]
            for index in [costs.argmin(), *others]:
                if costs[index] < self._priced(best) + 3 * PRICE:
                    self._fit(index, guesses[index])
        tied = [index for index in self.fitted if self._priced(index) < self._priced(best) + TIE]
        rivals = {name: self.sets[index] for index in tied for name in self.sets[best] if self.lacks[name][index]}
        return [*self.sets[best]], self.fitted[best], rivals

    def _priced(self, index: int) -> float:
        return self.fitted[index].cost + self.prices[index]

    def _fit(self, index: np.intp, guess: Floats) -> None:
        if int(index) not in self.fitted:
            start = measure(self.fitted[0].sample, guess)
            self.fitted[int(index)] = solve(start, [*self.unknown, *self.sets[index]])

    def _predict(self, state: State) -> tuple[Floats, Floats]:
        """Each set's cost with its price, and its best changes, with all that is not in it put back as stored."""
        hessian, gradient = (part.mean(axis=0) for part in state.equations(self.slots))
        units, free = state.sample.units[self.slots], self.is_free
        steps = np.where(free, 0, -state.changes[0, self.slots] / units)
        systems = np.where(free[:, :, None] & free[:, None], hessian, np.eye(len(hessian)))
        steps -= np.linalg.solve(systems, ((gradient + steps @ hessian) * free)[..., None])[..., 0]
        squares = 1 + ((2 * gradient + steps @ hessian) * steps).sum(axis=1)
        guesses = np.zeros((len(free), SIZE))
        guesses[:, self.slots] = (state.changes[0, self.slots] + steps * units) * free
        return state.cost + np.log(squares.clip(0.05)) / 2 + self.prices, guesses


def _cross_validate(state: State, names: Sequence[str], full: State) -> tuple[dict[str, Estimate], State]:
    """The jackknife over stretches of time, and each stretch measured under the fit to all the others.

    What was left as stored may be a little wrong too. So a sigma also takes in half of how far its value lies from
    that of the `full` fit, in which everything is free.
    """
    if not names:
        return {}, state
    slots, units, folds = slots_of(names), state.sample.units, _folds(state.sample)
    hessians, gradients = state.equations(slots)
    hessian, gradient = hessians.sum(axis=0), gradients.sum(axis=0)
    value, variance, held_out = state.changes[0].copy(), np.zeros(SIZE), state.changes.copy()
    value[slots] -= np.linalg.solve(hessian, gradient) * units[slots]
    variance[slots] = np.diag(np.linalg.inv(hessian)) / _POINTS_WORTH
    if len(folds) > 1:
        steps = [
            -np.linalg.solve(hessian - hessians[f].sum(axis=0), gradient - gradients[f].sum(axis=0)) for f in folds
        ]
        variance[slots] += (len(folds) - 1) * np.var(steps, axis=0)
        for fold, step in zip(folds, steps, strict=True):
            held_out[np.ix_(fold, slots)] += step * units[slots]
    moved, focals = full.changes[0] - value, slots_of(["fx", "fy"])
    moved[focals] += moved[SLOTS["focal"]]
    moved[SLOTS["focal"]] = abs(moved[focals]).max()
    sigma = np.hypot(np.sqrt(variance) * units, moved / 2)
    estimates = {name: Estimate(value[SLOTS[name]], sigma[SLOTS[name]], units[SLOTS[name]]) for name in names}
    return estimates, measure(state.sample, held_out)


def _folds(sample: Sample) -> list[Ints]:
    """Pairs that share a first frame share its noise, and so a fold."""
    firsts, owner = np.unique(sample.ticks[:, 0], return_inverse=True)
    count = min(len(firsts), _FOLDS)
    return [np.flatnonzero(owner * count // len(firsts) == fold) for fold in range(count)]


def _varying(stored: State, floor: State, names: Sequence[str]) -> State | None:
    """One number for each pair, where that does what the six of free motion do."""
    if stored.cost - floor.cost < 3 * PRICE:
        return None
    fits = [solve(stored, ["relative_scale"], each_pair=True)] if stored.sample.kind else []
    fits += [solve(best_lag(stored, each_pair=True), ["lag"], each_pair=True)] if "lag" in names else []
    best = min(fits, key=lambda fit: fit.cost, default=None)
    return best if best and best.cost - floor.cost < SOUND_EXCESS else None


def _only(changes: Floats, names: Sequence[str]) -> Floats:
    return changes_of(**{name: changes[SLOTS[name]] for name in names})
