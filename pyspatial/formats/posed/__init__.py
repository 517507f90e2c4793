"""From a profile to its posed dataset. A profile may name any format for its poses."""
