"""What every format is read into: sensors on a rig, a stream of samples from each, and a trajectory."""
