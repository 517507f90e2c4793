"""The fewest changes to a calibration that explain its error, each with its uncertainty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Camera
from pyspatial.diagnosis.calibration import MAX_LAG_FRAMES, SIZE, SLOTS, Sample, as_vectors, changes_of, slots_of
from pyspatial.diagnosis.solver import State, measure, merged, solve
from pyspatial.diagnosis.two_view import fit_motion
from pyspatial.findings import Cause
from pyspatial.geometry.poses import IDENTITY, invert, relative
from pyspatial.schema import Floats, Ints
from pyspatial.thresholds import (
    CORRECTION_GAIN,
    EXPLAINED_FLOW_SHARE,
    EXPLAINED_TRACK_ERRORS,
    GROSS_CHANGE,
    LEAST_GAIN,
    LEFT_OVER,
    LOOSE_EXCESS,
    MAX_HARMED_PAIRS,
    SIGMAS,
    SOUND_EXCESS,
    SOUND_TRACK_EXCESS,
    TIED_GAIN,
    UNSEEN_CHANGE,
)

PINHOLE = ("focal", "fx", "fy", "cx", "cy")
LENS = (*PINHOLE, "k1")
FROM_TRACKS = (*PINHOLE, "lag", "mount_rotation", "position_drift", "rotation_drift")
"""Distortion is left out, as poses that were estimated from the same pictures have taken some of it in."""
OWN_CAMERA = (*LENS, "mount_rotation", "mount_position", "lag")
"""What tracks with depth can show of a second camera."""
CAUSES: dict[str, Cause | None] = {
    **dict.fromkeys(LENS, "intrinsics"),
    **dict.fromkeys(("mount_rotation", "mount_position"), "mount"),
    **dict.fromkeys(("lag", "lag_drift"), "lag"),
    **dict.fromkeys(("depth_scale", "depth_offset"), "depth-values"),
    # Drift is no calibration. It is fitted so that none is blamed for it.
    **dict.fromkeys(("position_drift", "rotation_drift"), None),
}
FROM_DEPTH = tuple(CAUSES)

_PRICES = {"lag": LEAST_GAIN, "depth_scale": 0.08, "focal": 0.1, "depth_offset": 0.15}
"""What a change must gain, where that is not CORRECTION_GAIN. Common faults cost less, so that they win a tie."""
_LEAST_CAUTION, _MOST_CAUTION = 0.25, 3
_SAME_LAG = 0.25
_SLIGHT = 0.015
_FOCALS = frozenset({"focal", "fx", "fy"})
_CENTRE = ["cx", "cy"]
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
    def spread(self) -> float:
        return float(np.linalg.norm(self.sigma / self.units))

    @property
    def is_gross(self) -> bool:
        return self.size >= GROSS_CHANGE

    @property
    def is_shown(self) -> bool:
        return bool(self.size > max(2 * self.spread, 1) and np.linalg.norm(self.value / self.sigma) > SIGMAS)


@dataclass(frozen=True)
class Explanation:
    stored: State
    corrected: State
    """The same as `stored` where there is nothing to correct."""
    floor: State
    """With each pair's motion free: the best that any poses could do."""
    unknown: Sequence[str] = ()
    """What had no stored value, and so had to be fitted."""
    corrections: dict[str, Estimate] = field(default_factory=dict)
    """Those, and the changes that were shown to help."""
    suspects: list[str] = field(default_factory=list)
    """What would explain the error, where the data cannot say which it is."""
    is_miscalibrated: bool = False
    """Whichever suspect it is, the calibration is grossly wrong."""
    varying: State | None = None
    """Where the error is explained by a lag or a depth scale that differs from pair to pair."""

    @property
    def changes(self) -> Floats:
        return self.corrected.changes[0]

    @property
    def excess(self) -> float:
        """What no correction has explained, as the log of the ratio of the errors to the floor's."""
        return self.corrected.cost - self.floor.cost

    def unseen(self, names: Iterable[str]) -> list[str]:
        return unseen(self.corrected, [name for name in names if name not in self.corrections])


def unseen(state: State, names: Sequence[str]) -> list[str]:
    """Those that could be grossly wrong: such a change, one way or the other, would cost less than its price."""
    slots, squares = slots_of(names), np.ones(SIZE)
    hessian, gradient = (part.mean(axis=0) for part in state.equations(slots))
    squares[slots] += UNSEEN_CHANGE**2 * np.diag(hessian) - 2 * UNSEEN_CHANGE * abs(gradient)
    return [name for name in names if squares[SLOTS[name]].mean() < np.exp(2 * CORRECTION_GAIN)]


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
    floor = free_fit(full)
    if sample.kind and stored.cost - floor.cost > LOOSE_EXCESS:
        # Wrong poses can bend a free calibration so far that no motion fits under it.
        floor = min(floor, free_fit(stored), key=lambda state: state.cost)
    nothing = Explanation(stored, stored, floor, unknown, _cross_validate(stored, unknown, full)[0])
    may_gain = stored.cost - full.cost > LEAST_GAIN and len(_folds(sample)) >= _LEAST_FOLDS
    found = _choose(nothing, full, names) if may_gain else None
    return found or replace(nothing, varying=_varying(stored, floor, [*unknown, *names]))


def is_worth_a_fit(stored: State, names: Sequence[str]) -> bool:
    """Whether the likeliest of these brings the least gain by itself. It costs little beside `explain`."""
    slots, promised = slots_of(names), np.zeros(SIZE)
    hessian, gradient = (part.mean(axis=0) for part in stored.equations(slots))
    promised[slots] = gradient**2 / np.diag(hessian)
    return stored.cost - solve(stored, [max(names, key=lambda name: promised[SLOTS[name]].sum())]).cost > LEAST_GAIN


def _choose(nothing: Explanation, full: State, names: Sequence[str]) -> Explanation | None:
    selection = _Selection(nothing.stored, names, nothing.unknown)
    chosen, state, alternatives = selection.run(full, caution=1)
    # Where even the best few changes leave much, a fault is not among them, and any can soak some of it up.
    if (caution := (state.cost - nothing.floor.cost) / sound_excess(state.sample)) > 1:
        chosen, state, alternatives = selection.run(full, min(caution**2, _MOST_CAUTION))
    found = _validate(nothing, state, chosen, alternatives, names)
    so_far = (found or nothing).corrected
    if so_far.cost - full.cost < LEAST_GAIN or (found and found.is_miscalibrated):
        return found
    # Noise can keep a gross fault's gain under its price. One that is beyond doubt need only bring the least gain.
    base = [name for name in chosen if found and name in found.corrections]
    chosen, state, alternatives = selection.run(full, _LEAST_CAUTION, base)
    if so_far.cost - state.cost < LEAST_GAIN:
        return found
    estimates = _cross_validate(state, [*nothing.unknown, *chosen], full)[0]
    is_evident = all(estimates[name].is_gross and estimates[name].is_shown for name in chosen if name not in base)
    more = _validate(nothing, state, chosen, alternatives, names) if is_evident else None
    return more if more and (alternatives or not more.suspects) else found


def _validate(
    nothing: Explanation,
    state: State,
    chosen: list[str],
    alternatives: dict[str, tuple[str, ...]],
    names: Sequence[str],
) -> Explanation | None:
    """None unless the chosen changes reach the floor. Of those that do, only the ones beyond doubt are made."""
    if not chosen:
        return None
    stored, floor, unknown, sound = nothing.stored, nothing.floor, nothing.unknown, sound_excess(state.sample)
    full = solve(state, [*unknown, *names])
    companions, state = _companions(state, chosen, names, unknown, full)
    estimates, held_out = _cross_validate(state, [*unknown, *chosen, *companions], full)
    material = [name for name in chosen if estimates[name].size >= 1]
    gap, left = stored.cost - floor.cost, held_out.cost - floor.cost
    if not (material and _reaches_floor(stored, held_out, floor, len(material))):
        return None
    shown = [name for name in material if name not in alternatives and estimates[name].is_shown]
    if shown and shown != material:
        # They must not lean on the doubtful ones.
        alone = solve(measure(stored.sample, _only(state.changes[0], [*unknown, *shown])), [*unknown, *shown])
        estimates = _cross_validate(state, [*unknown, *chosen, *companions], full, alone)[0]
        shown = [name for name in shown if estimates[name].is_shown]
    slight = [name for name in chosen if name not in (*material, *alternatives)]
    shown += [name for name in (*companions, *slight) if _is_in_doubt(name, [*unknown, *shown])]
    corrected = measure(stored.sample, _only(state.changes[0], [*unknown, *shown]))
    if corrected.cost - floor.cost > max(gap / 2, sound + TIED_GAIN):
        shown = []
    doubted = [name for name in material if name not in shown]
    suspects = dict.fromkeys([*doubted, *(other for name in doubted for other in alternatives.get(name, ()))])
    is_needed = all(map(CAUSES.get, suspects)) and all(alternatives.values())
    is_miscalibrated = is_needed and any(
        estimates[name].size - estimates[name].spread >= GROSS_CHANGE for name in doubted
    )
    found = replace(
        nothing, suspects=[name for name in suspects if name not in shown], is_miscalibrated=is_miscalibrated
    )
    if shown:
        return replace(found, corrected=corrected, corrections={name: estimates[name] for name in (*unknown, *shown)})
    return found if gap - left > 2 * left or left < sound + TIED_GAIN else None


def _reaches_floor(stored: State, corrected: State, floor: State, changes: int) -> bool:
    """The more is changed, the more can be made to fit, and the less may be left."""
    gap, left = stored.cost - floor.cost, corrected.cost - floor.cost
    # A fault of most of a recording is not corrected at the cost of the rest.
    is_harmful = np.mean(corrected.costs > stored.costs + 3 * CORRECTION_GAIN) > MAX_HARMED_PAIRS
    allowed = sound_excess(stored.sample) + LEFT_OVER * gap / max(changes - 1, 1)
    return left <= min(allowed, gap - LEAST_GAIN) and not is_harmful


def _is_in_doubt(name: str, wrong: Sequence[str]) -> bool:
    """A camera or mount that is wrong in one way is not trusted in the others. A turn also hides a shifted centre."""
    return CAUSES[name] in map(CAUSES.get, wrong) or (name in _CENTRE and "mount_rotation" in wrong)


def _companions(
    state: State, chosen: list[str], names: Sequence[str], unknown: Sequence[str], full: State
) -> tuple[list[str], State]:
    """What the chosen changes put in doubt need only help a little."""
    fitted, added = [*unknown, *chosen], list[str]()
    wrong = [name for name in fitted if name != "depth_scale" and CAUSES[name]]
    doubted = [name for name in names if name not in (*fitted, "focal") and _is_in_doubt(name, wrong)]
    groups = [[name] for name in doubted if not {name, *fitted} >= {"focal", "fx"}]
    if {*_CENTRE} <= {*doubted}:  # One half of the centre can be uncertain only for want of the other.
        groups.append(_CENTRE)
    for group in groups:
        if {*group} & {*added}:
            continue
        more = [*fitted, *added, *group]
        estimates = _cross_validate(state, more, full)[0]
        first = estimates[group[0]]
        is_close = CAUSES[group[0]] == "mount" and first.spread < min(first.size, 2)
        if is_close or all(estimates[name].is_shown for name in group):
            fit = solve(state, more)
            if fit.cost < state.cost - (_SLIGHT if first.size >= 1 else CORRECTION_GAIN):
                added, state = [*added, *group], fit
    return added, state


def sound_excess(sample: Sample) -> float:
    return SOUND_EXCESS if sample.kind else SOUND_TRACK_EXCESS


def explained_track_error(flows_px: Floats, size: tuple[int, int], share: float = EXPLAINED_FLOW_SHARE) -> float:
    """The most that poses may leave of tracks that moved this far, in pixels."""
    return float(np.clip(share * np.median(flows_px), *np.multiply(EXPLAINED_TRACK_ERRORS, max(size))))


def free_fit(start: State) -> State:
    sample = start.sample
    if sample.usual_value:
        return solve(start, _FREE if sample.kind else _FREE[:1], each_pair=True)
    # Tracks without depth have many dips, so each pair's motion is also sought afresh, through the stored lens.
    changes = np.zeros_like(start.changes)
    stored, motions = sample.b_from_a(changes), np.tile(IDENTITY, (len(changes), 1))
    for motion, points, tracks, both in zip(motions, sample.points, sample.seen, sample.intrinsics, strict=True):
        a, b = (Camera(sample.model, tuple(each), sample.distortion, sample.size) for each in both)
        motion[:] = fit_motion(a.unproject(points[:, :2]), b.unproject(tracks))
    motions[:, :3] *= sample.distance / 10
    changes[:, SLOTS["motion"]] = np.nan_to_num(as_vectors(relative(invert(motions), invert(stored))))
    fits = [solve(each, ["motion"], each_pair=True) for each in (start, measure(sample, changes))]
    return merged(fits[0].costs < fits[1].costs, *fits)


def best_lag(start: State, *, each_pair: bool = False) -> State:
    """The best whole number of frames. A lag is the one quantity whose cost has many dips."""
    sample = start.sample
    sparse = sample.thinned(48)
    lags = np.array(sorted([*range(-8, 9), *range(10, MAX_LAG_FRAMES + 1, 2), *range(-MAX_LAG_FRAMES, -8, 2)], key=abs))
    lags = lags[abs(lags) <= sample.limits[SLOTS["lag"]]]
    costs = np.array([measure(sparse, start.changes + changes_of(lag=lag)).costs for lag in lags])
    costs += CORRECTION_GAIN * (lags != 0)[:, None]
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
        self.is_single = has.sum(axis=1) == 1
        self.is_free = has @ owners | ~owners.any(axis=0)
        self.prices = self.usual_prices = has @ np.array([_PRICES.get(name, CORRECTION_GAIN) for name in names])
        self.lacks = {
            name: ~(has @ np.array([other == name or {other, name} <= _FOCALS for other in names])) for name in names
        }
        self.fitted = {0: stored}

    def run(
        self, full: State, caution: float, base: list[str] | None = None
    ) -> tuple[list[str], State, dict[str, tuple[str, ...]]]:
        """The best set and its fit; and for each change in it, any set without that change that does as well.

        Given a `base`, the sets are those that add one change to it.
        """
        self.prices = caution * self.usual_prices
        if base is not None:
            self.prices[[len(each) != len(base) + 1 or not {*base} <= {*each} for each in self.sets]] = np.inf
        for unpriced, guesses in map(self._predict, (full, self.fitted[0])):
            # The model understates a gain, and may put even a lone fault's under its price.
            likeliest = np.where(self.is_single, unpriced, np.inf).argmin()
            for index in [*np.argsort(unpriced + self.prices)[:2], likeliest]:
                self._fit(index, guesses[index])
        best = -1
        while best != (best := min(self.fitted, key=self._priced)):
            costs, guesses = self._predict(self.fitted[best])
            costs += self.prices
            others = [np.where(self.lacks[name], costs, np.inf).argmin() for name in self.sets[best]]
            for index in [costs.argmin(), *others]:
                if costs[index] < self._priced(best) + 3 * CORRECTION_GAIN:
                    self._fit(index, guesses[index])
        tied = [
            index for index in self.fitted if self._priced(index) < self._priced(best) + max(caution, 1) * TIED_GAIN
        ]
        alternatives = {name: self.sets[index] for index in tied for name in self.sets[best] if self.lacks[name][index]}
        return [*self.sets[best]], self.fitted[best], alternatives

    def _priced(self, index: int) -> float:
        return self.fitted[index].cost + self.prices[index]

    def _fit(self, index: np.intp, guess: Floats) -> None:
        if int(index) not in self.fitted:
            start = measure(sample := self.fitted[0].sample, guess.clip(-sample.limits, sample.limits))
            self.fitted[int(index)] = solve(start, [*self.unknown, *self.sets[index]])

    def _predict(self, state: State) -> tuple[Floats, Floats]:
        """Each set's cost and its best changes, with all that is not in it put back as stored."""
        hessian, gradient = (part.mean(axis=0) for part in state.equations(self.slots))
        units, free = state.sample.units[self.slots], self.is_free
        steps = np.where(free, 0, -state.changes[0, self.slots] / units)
        systems = np.where(free[:, :, None] & free[:, None], hessian, np.eye(len(hessian)))
        steps -= np.linalg.solve(systems, ((gradient + steps @ hessian) * free)[..., None])[..., 0]
        squares = 1 + ((2 * gradient + steps @ hessian) * steps).sum(axis=1)
        guesses = np.zeros((len(free), SIZE))
        guesses[:, self.slots] = (state.changes[0, self.slots] + steps * units) * free
        return state.cost + np.log(squares.clip(0.05)) / 2, guesses


def _cross_validate(state: State, names: Sequence[str], *others: State) -> tuple[dict[str, Estimate], State]:
    """The jackknife over stretches of time, and each stretch measured under the fit to all the others.

    What was left as stored may be a little wrong too. So a sigma also takes in half of how far its value lies from
    that of `others`, which are fits with more or less that is free.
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
    moved, focals = np.array([other.changes[0] for other in others]) - value, slots_of(["fx", "fy"])
    moved[:, focals] += moved[:, SLOTS["focal"]]
    moved[:, SLOTS["focal"].start] = abs(moved[:, focals]).max(axis=1)
    sigma = np.hypot(np.sqrt(variance) * units, abs(moved).max(axis=0) / 2)
    estimates = {name: Estimate(value[SLOTS[name]], sigma[SLOTS[name]], units[SLOTS[name]]) for name in names}
    return estimates, measure(state.sample, held_out)


def _folds(sample: Sample) -> list[Ints]:
    """Pairs that share a first frame share its noise, and so a fold."""
    firsts, owner = np.unique(sample.ticks[:, 0], return_inverse=True)
    count = min(len(firsts), _FOLDS)
    return [np.flatnonzero(owner * count // len(firsts) == fold) for fold in range(count)]


def _varying(stored: State, floor: State, names: Sequence[str]) -> State | None:
    """One number for each pair, where that does what the six of free motion do."""
    is_off = stored.costs > floor.costs + 3 * CORRECTION_GAIN
    if stored.cost - floor.cost < 3 * CORRECTION_GAIN or is_off.sum() < _LEAST_FOLDS:
        return None
    fits = [solve(stored, ["relative_scale"], each_pair=True)] if stored.sample.kind else []
    if "lag" in names:
        lagged = solve(best_lag(stored, each_pair=True), ["lag"], each_pair=True)
        # On a straight path some lag fits any error along it. A true one is shared with pairs of other frames.
        lags, firsts = lagged.changes[is_off, SLOTS["lag"]], stored.sample.ticks[is_off, :1]
        is_shared = ((abs(lags - lags.T) < _SAME_LAG) & (firsts != firsts.T)).any(axis=1)
        # Under steady motion, any lag that steps past some wrong poses fits. A true one is the only one that does.
        beside = np.min(
            [measure(stored.sample, lagged.changes + changes_of(lag=step)).costs for step in (-1, 1)], axis=0
        )
        fits += [lagged] * bool((is_shared & (beside > lagged.costs + CORRECTION_GAIN)[is_off]).mean() >= 0.5)
    best = min(fits, key=lambda fit: fit.cost, default=None)
    # A pair that spans a change of the lag has none of its own.
    return best if best and np.median((best.costs - floor.costs)[is_off]) < sound_excess(stored.sample) else None


def _only(changes: Floats, names: Sequence[str]) -> Floats:
    return changes_of(**{name: changes[SLOTS[name]] for name in names})
