"""Lengths on paper, such as 36in or 90cm."""

import re

PRINT_DPI = 300.0  # unless `dpi` says otherwise
_PER_INCH = {"in": 1, "inch": 1, "inches": 1, "cm": 2.54, "mm": 25.4}


def inches_in(text: str) -> float | None:
    """None if the text is not a length."""
    match = re.fullmatch(rf"(\d{{0,9}}\.?\d{{1,20}}) *({'|'.join(_PER_INCH)})", text.strip().lower())
    return float(match[1]) / _PER_INCH[match[2]] if match else None
