"""The shape of the mouth in each viseme, for the drawn face and for the mouth of our glTF."""

from __future__ import annotations

from typing import NamedTuple


class Mouth(NamedTuple):
    """Lengths are in units of half the head's width; the rest run from 0 to 1."""

    half_width: float = 0.36
    opening: float = 0.0
    lip: float = 0.085
    """Thickness: lips thin when pressed and swell when pushed forward."""
    rounding: float = 0.0
    upper_teeth: float = 0.0
    lower_teeth: float = 0.0
    tongue: float = 0.0
    """From lying on the floor of the mouth to touching the upper teeth."""
    tongue_out: float = 0.0
    tuck: float = 0.0
    """The lower lip drawn under the upper teeth."""


MOUTHS = {
    "sil": Mouth(),
    "PP": Mouth(0.39, 0.00, 0.035),
    "FF": Mouth(0.38, 0.07, 0.075, upper_teeth=1, tuck=1),
    "TH": Mouth(0.36, 0.14, 0.075, upper_teeth=0.8, tongue=0.7, tongue_out=1),
    "DD": Mouth(0.37, 0.14, 0.075, upper_teeth=0.6, lower_teeth=0.6),
    "kk": Mouth(0.34, 0.17, 0.075, tongue=0.1),
    "CH": Mouth(0.28, 0.14, 0.125, 0.7, upper_teeth=1, lower_teeth=1),
    "SS": Mouth(0.44, 0.10, 0.060, upper_teeth=0.8, lower_teeth=0.8),
    "nn": Mouth(0.36, 0.21, 0.075, upper_teeth=0.5, tongue=1),
    "RR": Mouth(0.29, 0.09, 0.105, 0.4, upper_teeth=0.4),
    "aa": Mouth(0.36, 0.42, 0.070, 0.4, upper_teeth=0.5, tongue=0.25),
    "E": Mouth(0.43, 0.28, 0.065, upper_teeth=0.9, lower_teeth=0.3, tongue=0.35),
    "ih": Mouth(0.47, 0.17, 0.055, upper_teeth=0.9, tongue=0.2),
    "oh": Mouth(0.26, 0.30, 0.100, 1),
    "ou": Mouth(0.19, 0.10, 0.125, 1),
}
