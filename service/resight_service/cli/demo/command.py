"""The `demo` command."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from typer import Option

from resight_service.cli.console import progress_bars
from resight_service.cli.options import Host
from resight_service.cli.roles import admin_key_from_environment


def demo(
    host: Host = "127.0.0.1",
    port: Annotated[int | None, Option(min=0, max=65535, help="Otherwise 8000, or a free one.")] = None,
    seconds: Annotated[int, Option(min=20, max=3600, help="How much video to simulate.")] = 75,
    cameras: Annotated[int, Option(min=2, max=12, help="How many stand along the road.")] = 3,
    fleet_share: Annotated[float, Option(min=0, max=1, help="Of the traffic, in identical fleets.")] = 0,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same traffic.")] = 0,
    stay: Annotated[
        bool, Option("--stay/--exit", help="Whether to go on with live traffic when the video has ended.")
    ] = True,
) -> None:
    """Run the whole service on simulated traffic, with its dashboard."""
    from resight.simulation.road import record_road
    from resight_service.cli.demo.run import listen_for_demo, run_demo

    start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=seconds)
    with (
        listen_for_demo(host, port) as listener,
        tempfile.TemporaryDirectory(prefix="resight-demo-") as folder,
    ):
        with progress_bars() as progress:
            road = record_road(
                Path(folder),
                start,
                duration_s=seconds,
                seed=seed,
                cameras=cameras,
                fleet_share=fleet_share,
                progress=progress,
            )
        run_demo(
            road, Path(folder) / "data", listener, key=admin_key_from_environment(), seed=seed, stay=stay
        )
