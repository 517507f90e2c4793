"""The limits that decide a finding, its severity or a verdict, each with its reason.

tests/test_thresholds.py holds each from both sides. Sample sizes and the constants of a fit stay beside their code.
"""

from math import log, radians

# ── Every comparison ──

LEAST_COVERAGE = 0.5
"""The share of the frames that must be measured for a verdict or a score to speak of the whole."""
SIGMAS = 4.0
"""Two values differ only if they are this many standard errors apart."""
MAX_TURN_RAD = radians(35)
"""Views further apart share too little: they are not paired, and need no cut to explain why they do not match."""
ORDERED_STEPS, LEAST_JUMP_RAD = 0.7, radians(7)
"""Views are in no order if a step in their list is this share of that between any two, and more than poses jitter."""

# ── Clocks ──

TIME_ROUNDING_S = 0.0015
"""A package's times are cut to milliseconds, the first row's too."""
MAX_RATE_ERROR = 0.002
"""Of a stated frame rate. 29.97 may be written as 30."""
MAX_JITTER = 0.1
"""Of the period. A sensor's own clock keeps far closer, and stamps taken on arrival do not."""
LONG_STEP, SHORT_STEP = 1.7, 0.25
"""In periods. A longer step is near enough to two to have lost a sample, and a shorter one is part of a burst."""
MIN_IMU_HZ, MAX_IMU_HZ, MAX_CAMERA_HZ = 45, 20_000, 2_000
"""The slowest usable IMUs run at 50 Hz. A rate above the others means that the stamps are not nanoseconds."""
MAX_IMU_GAP_S = 0.1
"""A hand changes its motion within this time, so a longer gap cannot be bridged."""
MAX_UNCOVERED_S = 0.5
"""A device's sensors start and stop a moment apart, which leaves frames without IMU samples."""

# ── Poses alone ──

STEADY_STEPS, PAUSED_STEP = 0.35, 0.1
"""Around a micro-jump the steps keep within the first share of their mean, and its pause within the second."""
FROZEN_STEPS, CATCH_UP_RATIO = 2, 2.2
"""One repeated pose and a double step are a micro-jump. More of both are a freeze."""
TELEPORT_RATIO = 10.0
"""Of a step to the usual ones and to those around it. Nothing that carries a camera speeds up so within a frame."""
SHAKE_M, SHAKE_DEG, SHAKE_ZOOM = 0.25, 10.0, 0.1
"""What a game's camera may do within a frame, and undo in the next."""
SPEED_SHARE, SPEED_FLOOR_M_S, SPEED_ROWS = 0.3, 0.25, 5
"""A stored speed may be smoothed, and so off by a share and a floor. In fewer rows on end, the positions jump."""

# ── An IMU's values ──

MAX_GYRO_RAD_S, MAX_ACCEL_G = 35.0, 64
"""2,000°/s and 64 g: the widest ranges of common sensors."""
MAX_USUAL_GYRO_RAD_S = 3.14
"""Few rigs make half a turn a second for most of a recording. Twice that is surely deg/s."""
GRAVITY_TOLERANCE = 0.3
"""The share by which motion and bias may lower the usual specific force. They may raise it by twice that."""
CLIPPED_RATIO, LEAST_CLIPPED_VALUE = 3, 0.3
"""Clipping makes an extreme this many times as common as the next value, and never lies so near zero or the mean."""
CONSTANT_SAMPLES = 100
"""A live sensor's noise shows within this many."""

# ── Pictures alone ──

BLACK_LEVEL = 12
"""Of 255. A picture with nothing brighter holds only the noise of a sensor or a codec."""
LEAST_CONTRAST, LEAST_SCENE_VARIANCE = 1.5, 0.2
"""A picture is blank if what nearby pixels share is under this many grey levels, or this share of its variance."""
REPEAT_SHIFT_PX = 0.1
"""A picture that has shifted by less is the same one, encoded again."""
REPEAT_MOTION = 0.0025
"""The share of its longer side by which the poses must have moved it, for that to be a fault."""
MAX_FAULTY_FRAMES = 0.1
"""The share of a camera's frames that may be repeated, blank or without a partner: a SLAM run survives a few."""

# ── Depth maps, and pairs of them ──

VIEWMODEL_GAP = 0.03
"""The cut behind a viewmodel is clean if no depth comes within this share of it."""
MAX_ASPECT_ERROR = 0.03
"""Between a video's shape and its depth's. Rounding a side to a codec's blocks changes less."""
MOVED_SHARE, MOVED_RAD = 0.005, 0.002
"""A step of this share of the nearest depth, or this turn, changes a map by about a pixel."""
LEAST_DEPTH_OVERLAP = 0.02
"""The median error of a smaller share of a map says nothing of the pair."""
STANDS_OUT, LEAST_BAD_DEPTH_ERROR = 5.0, 0.005
"""A pair is bad at this many times the error of the better half, and above what nearest-pixel rounding explains."""
SLIP_RAISES, SLIP_PAIRS, SLIP_LEFT = 1.4, 3, 0.25
"""Pairs that are a little worse than usual have slipped if a lag leaves this share of their excess. One rebuilt frame
raises two pairs."""
SAME_VIEW_CHANGE = 0.12
"""Maps that differ by more than this share may be of two places, so poses that leap between them may be right."""
LEAST_MARKED_SHARE, MARK_GAP = 0.002, 3.0
"""An extreme depth value is a mark, and no surface, if it fills this share of the maps or lies this factor off."""
VIEWMODEL_RATIO, SKY_RATIO = 1.12, 8.0
"""Depths that stay put are a viewmodel or a sky if a gap of this factor parts them from the scene."""
LEAST_STATIC_SHARE = 0.1
"""Of the view. Less than this can agree by chance, along the lines where two wrong surfaces cross."""

# ── Conventions and calibration. A gain or an excess is the logarithm of a ratio of errors ──

CLEAR_GAIN, ODD_MARGIN = 0.1, 0.25
"""By which one hypothesis clearly beats another. One of hundreds of odd ones may cancel the poses' own errors."""
DECISIVE_GAIN = 0.5
"""Estimated poses can be a fifth short over a wide pair, and jitter at rest. What overrules them must gain more."""
LEAST_OVERLAP, OVERLAPPING_PAIRS = 0.05, 1 / 3
"""A pair counts if this share of its points stays in view, and poses explain nothing if too few pairs do."""
EXPLAINED_GAIN, EXPLAINED_PAIRS = log(3), 0.6
"""Poses explain the data if they gain this over no motion at all, in this share of the pairs that overlap."""
EXPLAINED_FLOW_SHARE, EXPLAINED_TRACK_ERRORS = 0.1, (0.002, 0.005)
"""They may leave this share of how far tracked points moved, kept within these shares of the picture's longer side."""
STILL_DEPTH_CHANGE, STILL_FLOW_PX = 0.015, 1.5
"""Frames that differ by less differ by a sensor's noise."""
SCALE_RESOLUTION = 1.3
"""A depth scale is shown if one this factor away fits clearly worse. The usual scales lie further apart."""
VAGUE_FOCAL = 0.03
"""A focal length that had to be measured is left open if its sigma is more than this share of it."""
CORRECTION_GAIN = 0.12
"""What a change to the calibration must gain. Chance and real sensors' quirks give less."""
LEAST_GAIN = 0.05
"""The same for a lag, the commonest fault, and for a gross change that is beyond doubt."""
TIED_GAIN = 0.035
"""Two corrections whose gains are this close cannot be told apart, and neither is made."""
UNSEEN_CHANGE = 10
"""A quantity is measured only if this many least changes, such as 10 % or 5°, would cost the gain of a correction."""
SOUND_EXCESS, SOUND_TRACK_EXCESS = 0.12, 0.22
"""Of sound poses over free motion: on depth, and on tracks, which are few and sharp."""
LEFT_OVER, MAX_HARMED_PAIRS = 1 / 3, 0.1
"""Beyond that, a correction may leave this share of the excess that it found, and make this share of pairs worse."""
HARMED_RATIO, REFUTING_SHARE = 2.0, 0.25
"""A fit is false if it leaves this many times the error in over this share of other pairs. A true one harms none."""
GROSS_CHANGE = 3.5
"""A correction of this many least changes, such as 3.5 % or 1.75°, is an error, and a smaller one a warning."""
GROSS_LAG = {"frames": 0.5, "s": 0.1}
"""Frames that are paired by number are on time or wrongly paired. Two clocks are often a frame apart."""
LOOSE_EXCESS, GROSS_EXCESS = log(2), log(2.5)
"""An excess that nothing explains is a warning from the first, and an error from the second, ..."""
HARMLESS_RESOLUTIONS = 3
"""... unless the error is within this many times what rounding and interpolation leave."""

# ── Colour against depth and poses, in dissimilarity: 1 − correlation, in the quarter of the view that agrees best ──

BAD_DISSIMILARITY = 0.5
"""Sound pairs give up to 0.3."""
UNEXPLAINED_SHARE, FAINT_DISSIMILARITY = 0.6, 0.1
"""Poses explain nothing if they leave this share of the error of no motion at all, unless that is fainter than this."""
DOUBTFUL_RATIO = 4.0
"""Beside a bad pair, one with this many times the usual error is bad too."""
BETTER_FIT, CORRECTED_DISSIMILARITY = 0.9, 0.2
"""A flip or a lag is named if undoing it leaves under this share of the error, and no more than sound pairs have."""
GROSS_COLOR_CHANGE = 7.0
"""As GROSS_CHANGE, for the colour's own camera. A consumer's depth sensor has it a few per cent off as sold."""
LEAST_TEXTURE = 0.02
"""The share of the view that must be seen twice, and have detail, for two pictures to be compared."""
CHANGED_DEPTH = 0.05
"""A point whose depth differs by this share in another map has moved or is hidden, and its colour says nothing."""

# ── Colour against poses, by tracked points ──

LEAST_FLOW_PX = 2.0
"""Two pictures that differ by less would fit almost any poses."""
SOUND_TRACK_PX, BROKEN_TRACK_PX = 1.0, 10.0
"""An error under the first is never gross, and one over the second needs no share of the flow to be."""
FINEST_TRACK_PX, MISMATCHED_PX = 0.05, 1.5
"""No tracker is better than the first. Points that no motion fits within the second were matched wrongly."""
AMPLE_TRACKS = 50
"""Pictures that each have this many corners, and share none, do not show one view."""
GROSS_TRACK_RATIO, GROSS_FLOW_SHARE = 4.0, 0.15
"""Poses are wrong if they leave this many times a free fit's error, and this share of how far the points moved.
Hand-held depth sensors leave up to 0.1 of it, and another recording's poses over 0.3."""
LONE_EXCESS, LONE_RATIO = 3.0, 10.0
"""Real poses stray now and then, so among sound pairs a bad one must be this many times past that limit, or leave
this many times their error."""
LOOSE_TRACK_RATIO, LOOSE_PAIRS = 2.5, 8
"""Poses are loose at this many times a free fit's error, over this many pairs. Bundle adjustment leaves 1.1 to 1.7."""
FAR_APART_DEG = 60.0
"""Features do not match across a wider turn, unless the scene is symmetric."""

# ── An IMU against turns ──

STILL_RAD_S = 0.01
"""A rate of turn that varies by less shows nothing: trackers and gyros err by about as much."""
MOVING_RAD_S, PERSISTENT = 0.1, 0.5
"""What varies by this much, and goes on from one turn to the next with this correlation, is motion and not noise."""
MIN_OVERLAP_S = 2.0
"""Over less time, some offset and rotation fit any two motions."""
MAX_GYRO_MISFIT = 0.5
"""The share of a motion that a fit may leave and still be of that motion. Unrelated recordings leave about 0.9."""
EXPLAINED_GYRO_MISFIT = 0.2
"""A correction that leaves more, and leaves motion and not noise, is not named. Real video leaves about 0.1."""
TIED_IMU_MISFIT = 1.5
"""Another offset or convention within this factor of the best may be the true one."""
MAX_ACCEL_MISFIT = 0.7
"""Positions that leave more of the accelerometer's signal cannot choose between conventions."""
MAX_OFFSET_SIGMA_S, MAX_ROTATION_SIGMA_DEG = 0.0015, 0.5
"""A value that is less sure would make a calibration no better, and is not given."""
MAX_LAG_S, BREAKING_LAG_S = 0.002, 0.01
"""Exposure moves a frame's time by about the first. The second harms a SLAM run that does not fit the offset."""
MAX_GYRO_SCALE_ERROR = 0.1
"""Turns tracked in real video err in scale by up to 3 %, and a wrong range or unit by a factor of two or more."""
MAX_WHEEL_SLIP = 2.0
"""A skid-steered robot's wheels can miscount a turn by up to about this factor."""
GUESSED_LENS_ERRORS = (1 / 3, 8.0)
"""The factors by which a guessed lens can misjudge a turn: from the widest fisheye's to a telephoto's."""
MAX_IMU_ROTATION_ERROR_DEG = 2.0
"""Separate calibrations of one rig differ by up to 1.5°."""
MAX_DECENTRING_DEG = 15.0
"""Up to this much, a tilt of the camera and a shift of its principal point move the picture alike."""
IMU_STRETCH_S, MAX_IMU_STRETCHES = 1.0, 0.2
"""A disagreement must last this long, and is an error past this share: a passer-by or a slip causes a short one."""

# ── Two cameras ──

MIN_SHARED_VIEW = 0.2
"""The share of a picture that another camera must see for the two to be a stereo pair. Real pairs share over 0.9."""
MIN_MATCHES = 20
"""A motion has five unknowns, and some matches are wrong."""
SOUND_EPIPOLAR_PX, BROKEN_EPIPOLAR_PX = 0.7, 2.5
"""Real rigs leave under 0.3 px. Stereo matchers search about two pixels to either side of the epipolar curve."""
EPIPOLAR_SLACK_PX = 0.2
"""What a good calibration leaves over a free fit."""
TIED_EPIPOLAR_ERROR = 2.0
"""Corrections whose errors are within this factor cannot be told apart by a few pairs."""
STEREO_FAULT_FRAMES = 4
"""Fewer frames on end can be mismatched by chance, or blocked by a hand."""
BASELINES_M = (0.002, 4.0)
"""From an endoscope's to a lorry's. Most baselines in centimetres or millimetres lie above."""

# ── Scores ──

FOLLOWED_GAINS, FOLLOWED_COSINE = (0.5, 1.5), 0.5
"""A move is followed if it is nearer to the commanded one than to none or to double, and within 60° of its way."""
SAME_MOTION, ALIKE_MOTION = 0.02, 0.3
"""Sines of the angle between a source's motion and a move: never told apart, and only in a precise estimate."""
ASTRAY_SHARE = 0.2
"""An estimate that neither motion explains to this share is wrong, and not just imprecise."""
FAR_BETTER, AS_GOOD, NEGLIGIBLE_MISFIT = 9, 2, 0.03**2
"""In mean squared error. Another convention is named if it leaves a third of an error that is over 3 % of the
motion. A plainer one within the second factor of the best differs from it by the noise that the best has fitted."""
TILTED_RATIO = 3
"""An ATE this many times that of a rigid alignment comes from the tilt between the worlds, and not from drift."""
WIDE_TURN_DEG = 45.0
"""No estimate of a camera that really held its bearing strays so far from it."""
