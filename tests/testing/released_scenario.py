"""The calls that endturn 0.1 recorded in `recording_0_1.json`, which is never written again."""

from dataclasses import dataclass
from typing import Literal

import endturn


@dataclass
class Stop:
    city: str
    by: Literal["rail", "road"]


def distance(city: str) -> int:
    """Kilometres to a city."""
    return 12


def run():
    return [
        endturn.classify("The parcel is late.", ["billing", "delivery"]),
        endturn.extract("To Oslo by train.", Stop),
        endturn.run("How far is Oslo?", int, tools=[distance]),
    ]


RESULTS = ["delivery", [Stop("Oslo", "rail")], 12]
