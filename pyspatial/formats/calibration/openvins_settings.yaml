
# No calibration decides the keys below, and OpenVINS does not start without them. These are its customary values.
verbosity: "INFO"
gravity_mag: 9.81
record_timing_information: false
record_timing_filepath: "timing.txt"

# What is refined while it runs
calib_cam_extrinsics: true
calib_cam_intrinsics: true
calib_cam_timeoffset: true
calib_imu_intrinsics: false
calib_imu_g_sensitivity: false

# Tracking
use_klt: true
num_pts: 200
fast_threshold: 20
grid_x: 5
grid_y: 5
min_px_dist: 10
knn_ratio: 0.7
histogram_method: "HISTOGRAM"
downsample_cameras: false
num_opencv_threads: 4
use_mask: false
use_aruco: false
num_aruco: 1024
downsize_aruco: true

# The filter
use_fej: true
integration: "rk4"
max_clones: 11
max_slam: 50
max_slam_in_update: 25
max_msckf_in_update: 40
dt_slam_delay: 1.0
feat_rep_msckf: "GLOBAL_3D"
feat_rep_slam: "ANCHORED_MSCKF_INVERSE_DEPTH"
feat_rep_aruco: "ANCHORED_MSCKF_INVERSE_DEPTH"
up_msckf_sigma_px: 1.0
up_msckf_chi2_multipler: 1.0
up_slam_sigma_px: 1.0
up_slam_chi2_multipler: 1.0
up_aruco_sigma_px: 1.0
up_aruco_chi2_multipler: 1.0

# Standing still
try_zupt: false
zupt_only_at_beginning: false
zupt_chi2_multipler: 0.0
zupt_max_velocity: 0.1
zupt_noise_multiplier: 10.0
zupt_max_disparity: 0.5

# Starting: from rest, once the accelerometer varies by init_imu_thresh. Set init_dyn_use to start in motion.
init_window_time: 2.0
init_imu_thresh: 1.5
init_max_disparity: 10.0
init_max_features: 50
init_dyn_use: false
init_dyn_num_pose: 6
init_dyn_min_deg: 10.0
init_dyn_min_rec_cond: 1.0e-12
init_dyn_mle_opt_calib: false
init_dyn_mle_max_iter: 50
init_dyn_mle_max_time: 0.05
init_dyn_mle_max_threads: 6
init_dyn_inflation_ori: 10.0
init_dyn_inflation_vel: 100.0
init_dyn_inflation_bg: 10.0
init_dyn_inflation_ba: 100.0
init_dyn_bias_g: [0.0, 0.0, 0.0]
init_dyn_bias_a: [0.0, 0.0, 0.0]
