"""The layout network: the first blocks of DINOv2, and a light decoder that sharpens what they see."""

import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from bornage.errors import ModelError
from bornage.segmentation.layout import CLASSES
from bornage.training.export import read_weights, write_onnx

PRETRAINED = "facebook/dinov2-small"
WIDTH, HEADS, PATCH_PX, ALL_BLOCKS = 384, 6, 14, 12
BLOCKS = 7
"""So many of its blocks fit in 13 MB, in 8 bits."""
POSITIONS = 12
"""The embedding of positions is smooth, so it is kept on a grid of this side."""
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Block(nn.Module):
    """One block of a vision transformer."""

    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.dense = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            part.reshape(part.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for part in self.qkv(self.norm1(tokens)).split(WIDTH, -1)
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.dense(attended) * self.scale1
        mixed: Tensor = tokens + self.fc2(functional.gelu(self.fc1(self.norm2(tokens)))) * self.scale2
        return mixed


class Transformer(nn.Module):
    """Gives the tokens of a normalised picture after each block, without the class token."""

    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.patches = nn.Linear(3 * PATCH_PX**2, WIDTH)
        self.first = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, WIDTH, POSITIONS, POSITIONS))
        self.blocks = nn.ModuleList(Block() for _ in range(blocks))

    def forward(self, picture: Tensor) -> list[Tensor]:
        count, rows, columns = picture.shape[0], picture.shape[2] // PATCH_PX, picture.shape[3] // PATCH_PX
        patches = picture.reshape(count, 3, rows, PATCH_PX, columns, PATCH_PX).permute(0, 2, 4, 1, 3, 5)
        positions = functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens = self.patches(patches.reshape(count, rows * columns, -1)) + positions.flatten(2).transpose(
            1, 2
        )
        tokens, stages = torch.cat([self.first.expand(count, -1, -1), tokens], 1), []
        for block in self.blocks:
            stages.append((tokens := block(tokens))[:, 1:])
        return stages

    def pretrained(self) -> "Transformer":
        """Load DINOv2's weights, which are downloaded once into Hugging Face's cache."""
        try:
            theirs = read_weights(Path(hf_hub_download(PRETRAINED, "model.safetensors")))
        except OSError as error:
            raise ModelError(f"cannot download {PRETRAINED}: {error}") from error
        positions = theirs["embeddings.position_embeddings"]
        grid = positions[:, 1:].transpose(1, 2).reshape(1, WIDTH, 37, 37)
        own = {
            "first": theirs["embeddings.cls_token"] + positions[:, :1],
            "positions": functional.adaptive_avg_pool2d(grid, POSITIONS),
            "patches.weight": theirs["embeddings.patch_embeddings.projection.weight"].flatten(1),
            "patches.bias": theirs["embeddings.patch_embeddings.projection.bias"],
        }
        layers = {"norm1": "norm1", "norm2": "norm2", "dense": "attention.output.dense"}
        layers |= {"fc1": "mlp.fc1", "fc2": "mlp.fc2"}
        for index in range(len(self.blocks)):
            to, of = f"blocks.{index}.", f"encoder.layer.{index}."
            own |= {f"{to}scale{half}": theirs[f"{of}layer_scale{half}.lambda1"] for half in (1, 2)}
            for kind in ("weight", "bias"):
                own |= {f"{to}{ours}.{kind}": theirs[f"{of}{name}.{kind}"] for ours, name in layers.items()}
                parts = [
                    theirs[f"{of}attention.attention.{part}.{kind}"] for part in ("query", "key", "value")
                ]
                own[f"{to}qkv.{kind}"] = torch.cat(parts)
        self.load_state_dict(own)
        return self


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (size // 2) * (size % 2)
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class LayoutNet(nn.Module):
    """Takes an overview in bytes, channels last, and gives the logits of its classes for 4 x 4 pixels."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(SPREAD).view(3, 1, 1), persistent=False)
        self.encoder = Transformer(BLOCKS)
        self.context = nn.Linear(2 * WIDTH, 48)
        self.fine, self.down = _convolution(3, 16, 2, 2), _convolution(16, 48, 3, 2)
        self.middle = nn.ModuleList(_convolution(48, 48, dilation=each) for each in (1, 2, 4))
        self.up = nn.Conv2d(48, 16, 1)
        self.head = nn.Sequential(_convolution(16, 16), nn.Conv2d(16, len(CLASSES), 1))
        self.imitation = nn.Linear(WIDTH, WIDTH)
        """Only in training: it predicts the features of the whole pretrained network."""

    def prepared(self, rgb: Tensor) -> Tensor:
        """Return a normalised picture of half the size, in which faint strokes are deepened."""
        picture = rgb.permute(0, 3, 1, 2).float()
        grey = picture[:, 1:2] + 8
        around = functional.interpolate(functional.avg_pool2d(grey, 4), scale_factor=4, mode="bilinear")
        strokes = functional.avg_pool2d(torch.tanh(functional.relu(1 - grey / around) * 12), 2)
        return (functional.avg_pool2d(picture, 2) * ((1 - 0.5 * strokes) / 255) - self.mean) / self.spread

    def decoded(self, picture: Tensor, stages: list[Tensor]) -> Tensor:
        """Return the logits, given a prepared picture and its tokens."""
        tokens = torch.cat([functional.layer_norm(stages[at], (WIDTH,)) for at in (BLOCKS // 2, -1)], -1)
        grid = (picture.shape[0], -1, picture.shape[2] // PATCH_PX, picture.shape[3] // PATCH_PX)
        context = self.context(tokens).transpose(1, 2).reshape(grid)
        middle = self.down(fine := self.fine(picture))
        middle = middle + functional.interpolate(context, middle.shape[2:], mode="bilinear")
        for layer in self.middle:
            middle = middle + layer(middle)
        logits: Tensor = self.head(
            fine + functional.interpolate(self.up(middle), scale_factor=2, mode="bilinear")
        )
        return logits

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        picture = self.prepared(rgb)
        return (self.decoded(picture, self.encoder(picture)),)


def write_layout_network(network: nn.Module, example: Tensor, outputs: tuple[str, ...], path: Path) -> None:
    """Write the ONNX file, with the transformer's matrices in 8-bit integers."""
    with tempfile.TemporaryDirectory() as scratch:
        write_onnx(network, example, outputs, plain := Path(scratch, "plain.onnx"))
        # Weights of 7 bits cannot overflow on processors without VNNI, so all give the same result.
        quantize_dynamic(plain, path, ["MatMul"], per_channel=True, reduce_range=True)
