"""What the networks that are not being trained make of the samples. It is worked out once, and cached."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from engine.cells.fields import Objects, candidates, objects_among
from engine.cells.networks.head import BackboneFeatures
from engine.cells.networks.model import Anatomy
from engine.cells.networks.targets import Spots
from engine.cells.outlines import Outlines
from engine.cells.reading import nucleus_of, spots_of
from engine.cells.scene import Scene
from engine.cells.training.remodelling import Form, remodelled
from engine.cells.training.variation import varied
from engine.cells.training_cache import TrainingCache
from engine.jobs import Job
from engine.learning.splits import Floats

_BATCH = 32


@dataclass(frozen=True)
class View:
    """An object in its scene as it is or, with a `variant` above 0, as `varied` shows it."""

    scene: Scene
    place: tuple[float, float] | None  # None in an image of one cell.
    variant: int = 0
    form: Form | None = None  # What a variant is first redrawn as.

    @property
    def key(self) -> bytes:
        how = (self.place, self.variant, *([self.form.value] if self.form else []))
        return hashlib.sha256(self.scene.digest + repr(how).encode()).digest()


def view_at(scene: Scene, place: Floats | None) -> View:
    return View(scene, None if place is None else (float(place[0]), float(place[1])))


class Survey:
    """Outlines and backbone features of views. `backgrounds` are fields in which cells may be laid."""

    def __init__(self, job: Job, anatomy: Anatomy, backgrounds: Sequence[Scene]) -> None:
        self.anatomy, self._job, self._backgrounds = anatomy, job, backgrounds
        weights = [*anatomy.finder.state_dict().values(), *anatomy.outliner.state_dict().values()]
        networks = hashlib.sha256(b"".join(each.numpy().tobytes() for each in weights)).hexdigest()
        self._basis = (networks, hashlib.sha256(b"".join(each.digest for each in backgrounds)).hexdigest())
        self._cache, self._known = TrainingCache(self._basis), dict[bytes, dict[str, NDArray]]()
        self._features: dict[bytes, dict[str, NDArray]] = {}

    def objects(self, scene: Scene) -> Objects:
        """What an analysis would find in a field."""
        places, scores = self.candidates(scene)
        return objects_among(places, scores, self.outlines([view_at(scene, at) for at in places]))

    def candidates(self, scene: Scene) -> tuple[Floats, Floats]:
        def find(_: Sequence[int]) -> list[dict[str, NDArray]]:
            return [dict(zip(("places", "scores"), candidates(self.anatomy, scene), strict=True))]

        (found,) = self._cached(Job(), self._cache, self._known, [scene.digest], find)
        return found["places"], found["scores"]

    def outlines(self, views: Sequence[View], job: Job | None = None) -> Outlines:
        def outline(some: Sequence[int]) -> list[dict[str, NDArray]]:
            scenes, places, _ = zip(*(self._shown(views[at]) for at in some), strict=True)
            made = vars(self.anatomy.outliner.outline(scenes, np.array(places)))
            return [{name: each[at] for name, each in made.items()} for at in range(len(some))]

        if not views:
            return self.anatomy.outliner.outline([], np.zeros((0, 2)))
        rows = self._cached(
            job or self._job.silent(), self._cache, self._known, [v.key for v in views], outline
        )
        return Outlines(**{name: np.stack([row[name] for row in rows]) for name in rows[0]})

    def spots(self, views: Sequence[View]) -> Spots:
        outlines = self.outlines(views)
        # The outline already says where a single cell's nucleus is.
        shown = [
            (view.scene, centre, True) if view.place is None and not view.variant else self._shown(view)
            for view, centre in zip(views, outlines.centres, strict=True)
        ]
        return spots_of([(scene, one) for scene, _, one in shown], np.array([s[1] for s in shown]), outlines)

    def features(self, job: Job, backbone: BackboneFeatures, views: Sequence[View]) -> NDArray[np.float16]:
        def read(some: Sequence[int]) -> list[dict[str, NDArray]]:
            return [{"row": row} for row in backbone(Job(), self.spots([views[at] for at in some]))]

        cache = TrainingCache((*self._basis, backbone.key))
        rows = self._cached(job, cache, self._features, [view.key for view in views], read)
        return np.stack([row["row"] for row in rows])

    def _shown(self, view: View) -> tuple[Scene, Floats, bool]:
        single = view.place is None
        if not view.variant:
            return (
                view.scene,
                nucleus_of(self.anatomy, view.scene) if single else np.array(view.place),
                single,
            )
        own, seed = self.outlines([View(view.scene, view.place)]), int.from_bytes(view.key[:8])
        cell = view.scene, own.centres[0], own.rings(0)[1]
        if view.form:
            cell = remodelled(view.scene, own.centres[0], own.radii[0], single, view.form, seed + 1)
        return varied(*cell, single, self._backgrounds, seed)

    @staticmethod
    def _cached(
        job: Job,
        cache: TrainingCache,
        known: dict[bytes, dict[str, NDArray]],
        keys: Sequence[bytes],
        make: Callable[[Sequence[int]], list[dict[str, NDArray]]],
    ) -> list[dict[str, NDArray]]:
        """The row of each key: from `known`, from the cache, or made from its place among the keys."""
        for start in range(0, len(keys), _BATCH):
            some = range(start, min(start + _BATCH, len(keys)))
            if unknown := [keys[at] for at in some if keys[at] not in known]:
                known |= {key: load(row) for key, row in cache.fetch(unknown).items()}
            if new := [at for at in some if keys[at] not in known]:
                made = dict(zip((keys[at] for at in new), make(new), strict=True))
                known |= made
                cache.keep({key: save({n: a.copy() for n, a in row.items()}) for key, row in made.items()})
            job.step(len(some))
        return [known[key] for key in keys]
