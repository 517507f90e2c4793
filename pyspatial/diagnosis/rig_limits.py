"""The limits by which a rig's streams are judged against each other, each with its reason."""

# An IMU against turns

SIGMAS = 4.0
"""A measured value contradicts a stated one only if they are this many sigmas apart."""
STILL_RAD_S = 0.01
"""A rate of turn that varies by less shows nothing: trackers and gyros err by about as much."""
MAX_GYRO_MISFIT = 0.5
"""The share of a motion that a fit may leave and still be of that motion. Unrelated recordings leave about 0.9."""
EXPLAINED_GYRO_MISFIT = 0.2
"""A correction that leaves more, and leaves motion and not noise, is not named. Real video leaves about 0.1."""
MAX_OFFSET_SIGMA_S, MAX_ROTATION_SIGMA_DEG = 0.0015, 0.5
"""A value that is less sure would make a calibration no better, and is not given."""
MAX_LAG_S, BREAKING_LAG_S = 0.002, 0.01
"""Exposure moves a frame's time by about the first. The second harms a SLAM run that does not fit the offset."""
MAX_CLOCK_DRIFT_S = 2 * MAX_LAG_S
"""Of two offsets that are further apart, no one value is within `MAX_LAG_S` of both."""
MAX_GYRO_SCALE_ERROR = 0.1
"""Turns tracked in real video err in scale by up to 3 %, and a wrong range or unit by a factor of two or more."""
MAX_IMU_ROTATION_ERROR_DEG = 2.0
"""Separate calibrations of one rig differ by up to 1.5°."""

# Two cameras

MIN_MATCHES = 20
"""A motion has five unknowns, and some matches are wrong."""
SOUND_EPIPOLAR_PX, BROKEN_EPIPOLAR_PX = 0.7, 2.5
"""Real rigs leave under 0.3 px. Stereo matchers search about two pixels to either side of the epipolar curve."""
BASELINES_M = (0.002, 4.0)
"""From an endoscope's to a lorry's. Most baselines in centimetres or millimetres lie above."""
