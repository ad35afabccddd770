"""Which of a data frame's two columns is the latitude. The command reads names by the same rules."""

import re
from typing import Any

from ._frames import column_names

_LONGITUDE_WORDS = {"lon", "lng", "long"}


def is_longitude_first(X: Any) -> bool | None:
    """What the column names of X say, or None if it has none that tell."""
    names = column_names(X)
    if len(names) != 2:
        return None
    first, second = map(str, names)
    if (first.lower(), second.lower()) == ("x", "y"):
        raise ValueError(
            f"latitude comes first, but {first!r} is usually the longitude. Name the columns 'latitude' and "
            f"'longitude', or give {second!r} first"
        )
    axes = _axis(first), _axis(second)
    if axes == (None, None):
        return None
    if axes[0] == axes[1]:
        raise ValueError(
            f"the columns must be a latitude and a longitude, but {first!r} and {second!r} both look like "
            f"a {axes[0]}"
        )
    return axes[0] == "longitude" or axes[1] == "latitude"


def _axis(name: str) -> str | None:
    """The axis that a name suggests, if it suggests just one."""
    words = _words(name)
    is_latitude = "lat" in words or "latitud" in name.lower()
    is_longitude = bool(words & _LONGITUDE_WORDS) or "longitud" in name.lower()
    if is_latitude == is_longitude:
        return None
    return "latitude" if is_latitude else "longitude"


def _words(name: str) -> set[str]:
    """The words of a name in lower case: "pickupLat", "pickup_lat" and "Pickup Lat." give the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W\d_]+", spaced.lower()))
