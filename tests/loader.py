"""What a data loader's worker does. It stands apart from the tests so that a new process can import it."""

import numpy as np

import pyspatial


def mean_depth(dataset, index):
    frame = dataset[index]
    # Large enough for the thread pool, which a forked process must start anew.
    points = pyspatial.backproject(np.tile(frame.depth, (4, 4)), frame.intrinsics)
    return float(np.nanmean(points[..., 2]))
