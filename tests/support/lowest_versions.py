"""Prints pip constraints that hold each dependency at its lower bound, for `make lowest`."""

import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]

if __name__ == "__main__":
    for requirement in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["export"]:
        name_and_extras, bound = requirement.split(">=")
        name, _, _ = name_and_extras.partition("[")  # a constraint may have no extras
        print(f"{name}=={bound}")
