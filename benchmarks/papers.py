"""The time of the Geneva study's networks: UperNet on ConvNeXt-T for lines and for classes, and CRAFT.

Their weights are random, which changes nothing of their time. Tiles do not overlap and nothing is read,
decoded or traced, all of which is in their favour.
"""

import time

import segmentation_models_pytorch as smp
import torch
from easyocr.craft import CRAFT

TILES = {1024: 1, 512: 3}
"""How many are timed of each size: the study's, and one that suits a processor's cache better."""
LAYOUTS = (torch.contiguous_format, torch.channels_last)
"""The fastest tile of the faster layout counts."""


def has_bf16() -> bool:
    """Without it, torch imitates it, and takes hundreds of times as long."""
    return torch.ops.mkldnn._is_mkldnn_bf16_supported()


def seconds_a_megapixel(kind: torch.dtype, side_px: int) -> float:
    upernet = smp.UPerNet("tu-convnext_tiny", encoder_weights=None, decoder_channels=512, classes=7)
    tile, total = torch.rand(1, 3, side_px, side_px), 0.0
    for passes, network in ((2, upernet), (1, CRAFT(pretrained=False))):
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=kind == torch.bfloat16):
            total += passes * min(_seconds(network, tile, layout) for layout in LAYOUTS * TILES[side_px])
    return total / (side_px**2 / 1e6)


def _seconds(network: torch.nn.Module, tile: torch.Tensor, layout: torch.memory_format) -> float:
    network, tile = network.eval().to(memory_format=layout), tile.contiguous(memory_format=layout)
    began = time.perf_counter()
    network(tile)
    return time.perf_counter() - began
