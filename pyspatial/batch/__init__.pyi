from .check import check_many as check_many
from .convert import convert_many as convert_many
from .convert import normalize_many as normalize_many
