from .check import check_many as check_many
from .controls import build_controls_many as build_controls_many
from .convert import convert_many as convert_many
from .convert import normalize_many as normalize_many
