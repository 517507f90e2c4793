"""Where the data fits other conventions than its profile's, as `diagnose` finds them."""

from pyspatial.diagnosis.calibration_findings import error_phrase
from pyspatial.diagnosis.describe import describe_calibration
from pyspatial.diagnosis.reporting import departures
from pyspatial.diagnosis.study import Study, declared_hypothesis
from pyspatial.findings import Cause, Finding

_CAUSES: dict[str, Cause] = {"scale": "depth-values", "encoding": "depth-values", "raster": "intrinsics"}
"""Of a point in which the data departs from its profile. That of any other is a convention."""


def shown_departures(study: Study) -> dict[str, str]:
    return departures(study) if study.best and study.best.is_explained else {}


def convention_finding(study: Study) -> Finding | None:
    if not ((best := study.best) and (words := shown_departures(study))):
        return None
    own = best.evidence.fit(declared_hypothesis(study.dataset))
    stored, corrected = (error_phrase(fit.error, of_depth=bool(best.hypothesis.kind)) for fit in (own, best.fit))
    causes = {_CAUSES.get(point, "convention") for point in words}
    # The study holds such depth as it should be read, so it has no error for the depth as stored.
    against = f" against {stored}" * words.keys().isdisjoint({"encoding", "rows", "lag steps"})
    words |= describe_calibration(best, study.dataset)
    return Finding(
        "wrong-convention",
        "error",
        f"The data fits better ({corrected}{against}) as: {'; '.join(words.values())}. "
        "Correct the data, or save that with `pyspatial diagnose --write`.",
        cause=causes.pop() if len(causes) == 1 else "convention",
    )
