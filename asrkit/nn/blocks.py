"""The parts that Transformers and Conformers are stacked from. All take and give (batch, length, size)."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

ACTIVATIONS = {"swish": nn.SiLU, "relu": nn.ReLU, "tanh": nn.Tanh, "hardtanh": nn.Hardtanh, "selu": nn.SELU}


def layer_norm(size: int, wanted: bool = True) -> nn.Module:
    return nn.LayerNorm(size, eps=1e-12) if wanted else nn.Identity()  # ESPnet's epsilon


class Residual(nn.Module):
    """Adds `inner`'s output to its input, normalising before `inner` or after the sum."""

    def __init__(self, inner: nn.Module, size: int, dropout: float, norm_first: bool, scale: float = 1.0) -> None:
        super().__init__()
        self.inner, self.norm, self.dropout = inner, layer_norm(size), nn.Dropout(dropout)
        self.norm_first, self.scale = norm_first, scale

    def forward(self, inputs: Tensor, *context: Any) -> Tensor:
        change = self.dropout(self.inner(self.norm(inputs) if self.norm_first else inputs, *context))
        outputs = inputs.add(change, alpha=self.scale)
        return outputs if self.norm_first else self.norm(outputs)


class FeedForward(nn.Module):
    def __init__(self, size: int, hidden_size: int, activation: str = "relu") -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(size, hidden_size), nn.Linear(hidden_size, size)
        self.activation = ACTIVATIONS[activation]()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.narrow(self.activation(self.widen(inputs)))


class GatedConvolution(nn.Module):
    """The Conformer's convolution module (Gulati et al., 2020)."""

    def __init__(self, size: int, kernel: int, activation: str) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(size, 2 * size), nn.Linear(size, size)
        # As an image one row high, the frames already lie channels last, for which there is a fast kernel.
        self.depthwise = nn.Conv2d(size, size, (1, kernel), padding=(0, kernel // 2), groups=size)
        self.norm, self.activation = nn.BatchNorm2d(size), ACTIVATIONS[activation]()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """`mask` is (batch, length)."""
        gated = functional.glu(self.widen(inputs)) * mask[:, :, None]
        convolved = self.norm(self.depthwise(gated[:, None].permute(0, 3, 1, 2)))
        return self.narrow(self.activation(convolved).permute(0, 2, 3, 1)[:, 0])


class LinearInput(nn.Sequential):
    def __init__(self, inputs: int, size: int, rectify: bool) -> None:
        super().__init__(nn.Linear(inputs, size), nn.LayerNorm(size), nn.ReLU() if rectify else nn.Identity())
