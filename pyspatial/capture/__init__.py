"""Depth + pose captures: checking, fusing and previewing them."""
