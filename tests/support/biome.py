"""Run Biome, which lints and formats the JavaScript, CSS and HTML: `python -m tests.support.biome check`."""

import os
import sys

from resight_service.storage.binary import fetch_program

BIOME_VERSION = "2.4.10"


def main():
    # One on PATH is not used, because another version may format differently.
    try:
        program = fetch_program("biome", BIOME_VERSION)
    except Exception as error:  # py-rattler's errors share no base class
        sys.exit(
            f"Fetching Biome from conda-forge failed ({str(error) or 'timed out'}). "
            f"Install Biome {BIOME_VERSION} yourself, and run make with BIOME=path/to/biome."
        )
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
