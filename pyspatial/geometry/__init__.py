"""Poses, cameras, conventions, time and rays, as numpy functions over the Rust core."""
