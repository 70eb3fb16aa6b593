"""The time of the Geneva study's networks: UperNet on ConvNeXt-T for lines and for classes, and CRAFT.

Their weights are random, which changes nothing of their time. Tiles do not overlap and nothing is read,
decoded or traced, all of which is in their favour.
"""

import time

import segmentation_models_pytorch as smp
import torch
from easyocr.craft import CRAFT

TILE_PX = 1024
"""As in the study."""
TILES = 2
LAYOUTS = (torch.contiguous_format, torch.channels_last)
"""The fastest tile of the faster layout counts."""
BF16_TILE_PX = 192
"""For a processor that has no bfloat16 and imitates it, many times more slowly."""


def seconds_a_megapixel(kind: torch.dtype) -> float:
    upernet = smp.UPerNet("tu-convnext_tiny", encoder_weights=None, decoder_channels=512, classes=7)
    imitated = kind == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    side_px, tiles = (BF16_TILE_PX, 1) if imitated else (TILE_PX, TILES)
    tile = torch.rand(1, 3, side_px, side_px)
    total = 0.0
    for passes, network in ((2, upernet), (1, CRAFT(pretrained=False))):
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=kind == torch.bfloat16):
            total += passes * min(_seconds(network, tile, layout) for layout in LAYOUTS * tiles)
    return total / (side_px**2 / 1e6)


def _seconds(network: torch.nn.Module, tile: torch.Tensor, layout: torch.memory_format) -> float:
    network, tile = network.eval().to(memory_format=layout), tile.contiguous(memory_format=layout)
    began = time.perf_counter()
    network(tile)
    return time.perf_counter() - began
