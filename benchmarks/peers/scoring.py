"""A SLAM run's ATE and RPE through evo."""


def ate_and_rpe_evo(target, estimate):
    """The ATE under se3. evo has no drift, AUC or search for misread poses, which pyspatial's time includes."""
    from evo.core import metrics, sync
    from evo.tools.file_interface import read_tum_trajectory_file

    paths = sync.associate_trajectories(read_tum_trajectory_file(target), read_tum_trajectory_file(estimate))
    paths[1].align(paths[0])
    relation = metrics.PoseRelation
    errors = metrics.APE(), metrics.RPE(relation.translation_part), metrics.RPE(relation.rotation_angle_deg)
    for error in errors:
        error.process_data(paths)
    ate, *_ = (error.get_all_statistics() for error in errors)
    return ate["rmse"]
