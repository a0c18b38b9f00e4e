"""ResNet-18 on one thread, under ONNX Runtime and under PyTorch: what a learned embedding would cost."""

import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from resight.common.arrays import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import

import onnxruntime  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]
from safetensors.torch import load_file  # type: ignore[import-not-found, unused-ignore]

WEIGHTS = "timm/resnet18.a1_in1k"
SHAPE = (1, 3, 128, 128)
BATCH_NORM_EPSILON = 1e-5


class ResNet18(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """ResNet-18 up to its pooled features, with each batch norm folded into its convolution."""

    def __init__(self, weights: dict[str, Any]) -> None:
        super().__init__()
        self.folded = {}
        convolutions = [key.removesuffix(".weight") for key, value in weights.items() if value.ndim == 4]
        for name in convolutions:
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON).sqrt()
            bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
            self.folded[name] = weights[f"{name}.weight"] * gain[:, None, None, None], bias

    def convolve(self, name: str, values: Any, stride: int, padding: int) -> Any:
        kernel, bias = self.folded[name]
        return torch.conv2d(values, kernel, bias, stride, padding)

    def forward(self, image: Any) -> Any:
        values = self.convolve("conv1", image, stride=2, padding=3).relu()
        values = torch.max_pool2d(values, kernel_size=3, stride=2, padding=1)
        for layer in (1, 2, 3, 4):
            for index in (0, 1):
                values = self.residual_block(f"layer{layer}.{index}", values)
        return values.mean((2, 3))

    def residual_block(self, block: str, values: Any) -> Any:
        shrinks = f"{block}.downsample.0" in self.folded
        inner = self.convolve(f"{block}.conv1", values, stride=2 if shrinks else 1, padding=1).relu()
        shortcut = self.convolve(f"{block}.downsample.0", values, stride=2, padding=0) if shrinks else values
        return (self.convolve(f"{block}.conv2", inner, stride=1, padding=1) + shortcut).relu()


def embedders() -> dict[str, Callable[[Floats], Floats]]:
    """Return a function for each runtime, by its name, that embeds a float32 array of SHAPE."""
    torch.set_num_threads(1)
    network = ResNet18(load_file(hf_hub_download(WEIGHTS, "model.safetensors"))).eval()
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(network, (torch.zeros(SHAPE),), exported, input_names=["image"], dynamo=False)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.getvalue(), options, providers=["CPUExecutionProvider"])

    def with_torch(image: Floats) -> Floats:
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(image)).numpy())

    return {"ONNX Runtime": lambda image: session.run(None, {"image": image})[0], "PyTorch": with_torch}
