"""The target classifier C as a network: the paper's CNN, VAE and VGG19.

Each has one output more than there are classes: a normal columnar cell, which the rules must not judge.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy, mse_loss

from engine.cells.networks.layers import restained
from engine.cells.scene import Scene, random_turn
from engine.cells.settings import CellSettings
from engine.imaging.source import Pixels
from engine.jobs import Job
from engine.learning.card import Epoch
from engine.learning.layers import block, densities
from engine.learning.loop import Validation, train_network
from engine.learning.splits import Floats, Ints

LATENT = 16
WINDOW = 36.0  # µm across a square view, however many pixels it has: resizing a crop would erase size.

_READ_AT_ONCE = 32

Spots = Sequence[tuple[Scene, Floats]]
"""Each cell's scene, and the centre of its nucleus there."""


class Target(nn.Module):
    """A classifier that looks at a square window about the nucleus."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self._side = side

    def view(self, scene: Scene, centre: Floats, rng: np.random.Generator | None) -> Pixels:
        # The zoom varies only slightly, for size is evidence.
        turn = random_turn(rng) * np.exp(rng.normal(0, 0.04)) if rng else None
        return scene.window(centre, self._side, WINDOW / self._side, turn)

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(self(views), labels, label_smoothing=0.03)

    def batches(self, spots: Spots) -> Iterator[Tensor]:
        for start in range(0, len(spots), _READ_AT_ONCE):
            yield densities([self.view(*spot, None) for spot in spots[start : start + _READ_AT_ONCE]])

    @torch.inference_mode()
    def logits(self, spots: Spots) -> Floats:
        """The mean over each view and its mirror image."""
        return torch.cat([self(b) + self(b.flip(3)) for b in self.batches(spots)]).double().numpy() / 2


class Cnn(Target):
    def __init__(self, outputs: int, side: int, width: int) -> None:
        super().__init__(side)
        sizes = (width, 2 * width, 4 * width, 4 * width)
        self.trunk = nn.Sequential(block(3, width), *(block(*pair, 2) for pair in pairwise(sizes)))
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(16 * sizes[-1], 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, outputs)
        )

    def forward(self, views: Tensor) -> Tensor:
        return self.head(adaptive_avg_pool2d(self.trunk(views), 4))


class Vae(Target):
    """A variational autoencoder with a classifier on its latent code."""

    def __init__(self, outputs: int, side: int, width: int) -> None:
        super().__init__(side)
        self.encoder = Cnn(2 * LATENT, side, width)
        self.decoder = nn.Sequential(
            nn.Linear(LATENT, 2 * width * (side // 8) ** 2),
            nn.Unflatten(1, (-1, side // 8, side // 8)),
            nn.Upsample(scale_factor=2),
            block(2 * width, width),
            nn.Upsample(scale_factor=2),
            block(width, width),
            nn.Conv2d(width, 12, 1),
            nn.PixelShuffle(2),
        )
        self.head = nn.Linear(LATENT, outputs)

    def forward(self, views: Tensor) -> Tensor:
        return self.head(self.encoder(views)[:, :LATENT])

    def loss(self, views: Tensor, labels: Tensor) -> Tensor:
        mean, log_variance = self.encoder(views).chunk(2, dim=1)
        log_variance = log_variance.clamp(max=6) - 2
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2
        rebuilt = mse_loss(self.decoder(code), views)
        return cross_entropy(self.head(code), labels) + 3 * rebuilt + 0.01 * divergence

    @torch.inference_mode()
    def codes(self, spots: Spots) -> Floats:
        """Latent codes, averaged over four turns so that a cell's orientation does not count."""
        turned = (sum(self.encoder(b.rot90(k, (2, 3))) for k in range(4)) for b in self.batches(spots))
        return np.concatenate([np.asarray(each, np.float64)[:, :LATENT] for each in turned]) / 4


class Vgg19(Target):
    """Sixteen convolutions and three dense layers, with batch normalisation. `width` 64 is the original."""

    def __init__(self, outputs: int, side: int, width: int) -> None:
        super().__init__(side)
        layers: list[nn.Module] = []
        channels = 3
        for factor, depth in ((1, 2), (2, 2), (4, 4), (8, 4), (8, 4)):
            for _ in range(depth):
                layers.append(block(channels, factor * width))
                channels = factor * width
            layers.append(nn.MaxPool2d(2))
        layers.append(nn.Flatten())
        for pair in pairwise((channels * (side // 32) ** 2, width**2, width**2)):
            layers += [nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.2)]
        self.layers = nn.Sequential(*layers, nn.Linear(width**2, outputs))

    def forward(self, views: Tensor) -> Tensor:
        return self.layers(views)


NETWORKS: dict[str, type[Cnn | Vae | Vgg19]] = {"cnn": Cnn, "vae": Vae, "vgg19": Vgg19}


def class_logits(logits: Floats) -> Floats:
    """The logits of the classes, with columnar cells, the last output, in the mildest."""
    return np.column_stack([logsumexp(logits[:, [0, -1]], axis=1), logits[:, 1:-1]])


def train_target(
    job: Job,
    network: Target,
    spots: Spots,
    labels: Ints,
    weights: Floats,
    validation: Validation,
    settings: CellSettings,
    number: int,
) -> list[Epoch]:
    rng = np.random.default_rng(settings.seed)

    def losses() -> Iterator[Tensor]:
        for _ in range(settings.steps // settings.epochs):
            picked = rng.choice(len(spots), settings.batch_size, p=weights)
            views = [network.view(spots[i][0], spots[i][1] + rng.normal(0, 0.5, 2), rng) for i in picked]
            batch = restained(densities(views), 0.7)
            yield network.loss(batch, torch.from_numpy(labels[picked]))

    rate = settings.learning_rate / (3 if isinstance(network, Vgg19) else 1)  # It is too deep for more.
    return train_network(
        job, network, losses, validation, epochs=settings.epochs, learning_rate=rate, number=number
    )[1]
