"""ResNet-18 on one thread, under ONNX Runtime: what a learned embedding would cost."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from resight.common.arrays import Floats
from resight.networks.export.graph import IMAGE
from resight.networks.export.resnet import STAGE_COUNT, embedding_graph
from resight.networks.runtime import Network

WEIGHTS = "timm/resnet18.a1_in1k"
SHAPE = (1, 3, 128, 128)


def embedder() -> Callable[[Floats], Floats]:
    """Return a function that embeds a float32 array of SHAPE."""
    weights = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    graph = embedding_graph(weights, stages=(STAGE_COUNT,))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "resnet18.onnx"
        path.write_bytes(graph.to_bytes({}))
        network = Network(path)
    return lambda image: network.run({IMAGE: image})["embedding"]
