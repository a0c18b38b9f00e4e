"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[Path, Option("--config", metavar="SITE", envvar="RESIGHT_CONFIG", help="The site file.")]
DATA_DIR = Path("resight-data")
DataDir = Annotated[
    Path, Option(envvar="RESIGHT_DATA_DIR", metavar="DIR", help="Where the service keeps its data.")
]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]
RedisUrl = Annotated[
    str, Option(envvar="RESIGHT_REDIS_URL", metavar="URL", help="Such as redis://localhost:6379.")
]
OptionalRedisUrl = Annotated[
    str | None, Option(envvar="RESIGHT_REDIS_URL", metavar="URL", help="Use this Redis, and start none.")
]
ManifestFile = Annotated[
    Path,
    Argument(metavar="MANIFEST", help="A CSV of image,camera,vehicle, or a folder of VEHICLE_CAMERA_*.jpg."),
]
FromCamera = Annotated[str, Option("--from", metavar="CAMERA", help="The camera that vehicles pass first.")]
ToCamera = Annotated[str, Option("--to", metavar="CAMERA", help="The camera that they pass next.")]
OutCsv = Annotated[Path, Option(metavar="CSV", help="The file to write.")]
ModelFile = Annotated[Path | None, Option("--model", metavar="MODEL", help="Otherwise the default model.")]
EmbeddingFile = Annotated[
    Path | None, Option("--embedding", metavar="FILE.onnx", help="A neural network to add as a cue.")
]
