"""Writes the parts of a site file that the simulations have in common."""

from collections.abc import Sequence


def link_table(from_camera: str, to_camera: str, travel_time_s: Sequence[float], length_m: float) -> str:
    return (
        "[[links]]\n"
        f'from = "{from_camera}"\n'
        f'to = "{to_camera}"\n'
        f"travel_time_s = {list(travel_time_s)}\n"
        f"length_m = {length_m}\n"
    )
