"""What the Python tests share."""

from support.cases import ROOT, SHARED, Case, find_cases, load_case, shared_path
from support.matching import MODEL_TOLERANCE, OPERATOR_TOLERANCE, assert_matches, assert_outputs_match

__all__ = [
    "MODEL_TOLERANCE",
    "OPERATOR_TOLERANCE",
    "ROOT",
    "SHARED",
    "Case",
    "assert_matches",
    "assert_outputs_match",
    "find_cases",
    "load_case",
    "shared_path",
]
