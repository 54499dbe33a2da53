"""All the networks of one model, and their weights as they are stored."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from engine.cells.card import CellCard
from engine.cells.library import CellModel, weights_under
from engine.cells.networks.correction import Correction
from engine.cells.networks.finder import Finder
from engine.cells.networks.gauge import Gauge
from engine.cells.networks.head import BackboneFeatures, Head
from engine.cells.networks.outliner import Outliner
from engine.cells.networks.subfeatures import SubFeatures
from engine.cells.networks.targets import NETWORKS, Spots, Target, Vae
from engine.cells.outlines import Outlines
from engine.cells.settings import CellSettings
from engine.cells.training_cache import TrainingCache
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.backbone_choice import require_same_backbone
from engine.learning.backbone_files import backbone_digest
from engine.learning.calibration import Calibration
from engine.learning.familiarity import Familiarity
from engine.learning.settings import checked
from engine.learning.splits import Floats


@dataclass(frozen=True)
class Anatomy:
    """The networks that find and measure cells, whatever their class. A trained model may borrow them."""

    finder: Finder
    gauge: Gauge
    outliner: Outliner
    sub_features: SubFeatures


@dataclass(frozen=True)
class CellMap:
    """The map of similar cells: a VAE, and the plane onto which its codes are projected."""

    vae: Vae
    axes: Floats  # (latent + 1, 2): from a code, and a 1, to the map.

    def places(self, codes: Floats) -> Floats:
        return codes @ self.axes[:-1] + self.axes[-1]


@dataclass(frozen=True)
class Networks:
    """All the networks of one model."""

    anatomy: Anatomy
    target: Target | Head
    backbone: BackboneFeatures | None
    calibration: Calibration
    familiarity: Familiarity
    map: CellMap | None  # None in a fold of a cross-validation.
    corrections: tuple[Correction, ...] = ()  # What experts' verdicts have taught C, oldest first.

    def probabilities(self, job: Job, spots: Spots, outlines: Outlines) -> Floats:
        """For each cell, the probability of each class, and last of a columnar cell."""
        return self.judged(spots, outlines, self.features(job, spots))

    def features(self, job: Job, spots: Spots) -> NDArray | None:
        return self.backbone(job, spots) if self.backbone else None

    def judged(self, spots: Spots, outlines: Outlines, features: NDArray | None) -> Floats:
        """`probabilities`, where the backbone's features are known already."""
        target = self.target
        scores = target.logits(spots) if isinstance(target, Target) else target.scores(outlines, features)
        outputs = self.calibration(scores)
        for correction in self.corrections:
            outputs = correction(outputs, outlines, features)
        return outputs

    def weights(self) -> dict[str, NDArray]:
        assert self.map is not None
        parts: dict[str, Any] = vars(self.anatomy) | {"vae": self.map.vae, "map": {"axes": self.map.axes}}
        parts |= {"calibration": asdict(self.calibration), "familiarity": asdict(self.familiarity)}
        parts |= {f"correction.{at}": asdict(each) for at, each in enumerate(self.corrections)}
        if self.target is not self.map.vae:
            parts["target"] = asdict(self.target) if isinstance(self.target, Head) else self.target
        return {
            f"{part}.{name}": np.array(values, order="C")
            for part, held in parts.items()
            for name, values in (_halved(held) if isinstance(held, nn.Module) else held).items()
        }


def load_anatomy(model: CellModel) -> Anatomy:
    try:
        return _anatomy(model.card, model.weights())
    except (KeyError, RuntimeError):
        raise EvidiaError(f"{model.path}: the weights do not fit the card.") from None


def backbone_for(settings: CellSettings, *, cached: bool) -> BackboneFeatures:
    name, layer = settings.backbone, settings.backbone_layer
    cache = (
        TrainingCache((backbone_digest(name), layer, settings.preprocessing, "float32")) if cached else None
    )
    return BackboneFeatures(name, layer, cache)


def load_networks(model: CellModel) -> Networks:
    card, settings, weights = model.card, settings_of(model), model.weights()
    backbone = None
    if settings.classifier == "backbone":
        require_same_backbone(model.path, settings.backbone, card.backbone_digest)
        backbone = backbone_for(settings, cached=False)
    shape = (len(card.classes) + 1, settings.window, settings.width)
    corrections = len({name.split(".")[1] for name in weights if name.startswith("correction.")})
    try:
        target = vae = _loaded(Vae(*shape), weights, "vae")
        if settings.classifier not in NETWORKS:
            target = Head(**weights_under(weights, "target."))
        elif settings.classifier != "vae":
            target = _loaded(NETWORKS[settings.classifier](*shape), weights, "target")
        return Networks(
            _anatomy(card, weights),
            target,
            backbone,
            Calibration(**weights_under(weights, "calibration.")),
            Familiarity(**weights_under(weights, "familiarity.")),
            CellMap(vae, weights["map.axes"]),
            tuple(Correction(**weights_under(weights, f"correction.{at}.")) for at in range(corrections)),
        )
    except (KeyError, RuntimeError, TypeError):
        raise EvidiaError(f"{model.path}: the weights do not fit the card.") from None


def settings_of(model: CellModel) -> CellSettings:
    try:
        return checked(CellSettings, model.card.settings)
    except EvidiaError as error:
        raise EvidiaError(f"{model.path}: the card is damaged or needs a newer Evidia. {error}") from None


def _anatomy(card: CellCard, weights: dict[str, NDArray]) -> Anatomy:
    sub_features = SubFeatures(
        [f.measure for f in card.sub_features], [f.threshold for f in card.sub_features]
    )
    empty = {"finder": Finder(), "gauge": Gauge(), "outliner": Outliner(), "sub_features": sub_features}
    return Anatomy(**{name: _loaded(network, weights, name) for name, network in empty.items()})


def _halved(network: nn.Module) -> dict[str, NDArray]:
    """The weights to store. Filters need only half precision; a variance may exceed its range."""
    return {name: (t.half() if t.dim() > 1 else t).numpy() for name, t in network.state_dict().items()}


def _loaded(network: nn.Module, weights: dict[str, NDArray], part: str) -> Any:
    network.load_state_dict(
        {name: torch.tensor(array) for name, array in weights_under(weights, f"{part}.").items()}
    )
    return network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
