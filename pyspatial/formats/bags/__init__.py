"""ROS 1 bags, ROS 2 bags and MCAP files. Messages are timed by their header stamps.

With depth and poses a bag is a posed dataset, which `describe` gives the profile of. Any other is a recording.
"""
