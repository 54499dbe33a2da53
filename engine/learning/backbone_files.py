"""Where pretrained backbones lie, and the only code in Evidia that downloads anything."""

import hashlib
import json
import os
import re
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

import resources
from engine.errors import EvidiaError
from engine.files import is_on_network, put_in_place
from engine.folders import data_folder
from engine.jobs import Job
from engine.learning.backbone_folder import (
    CONFIG,
    SHARDS,
    WEIGHTS,
    BackboneFolder,
    open_backbone,
    read_json,
    shard_names,
    weight_files,
)

DEFAULT_BACKBONE = "facebook/dinov2-small"
COMPARISON_CNN = "microsoft/resnet-50"

_PICKLES = (".bin", ".pth", ".pt", ".ckpt")


def folder_name(name: str) -> str:
    return quote(name.replace("/", "--"), safe="")


def find_backbone(name: str) -> Path | None:
    """The folder of a hub name that was bundled or fetched, or `name` itself if it is such a folder."""
    return next(filter(_has_weights, _places(name)), None)


def fetched_backbones() -> list[str]:
    """The names of those that were fetched into the data folder, or copied there."""
    folders = sorted(filter(_has_weights, (data_folder() / "backbones").glob("[!.]*")))
    names = (unquote(folder.name).replace("--", "/") for folder in folders)
    return [name for name in names if find_backbone(name)]


def require_backbone(name: str) -> Path:
    if folder := find_backbone(name):
        return folder
    for place in _places(name):
        if os.path.isfile(place):  # noqa: PTH113
            raise EvidiaError(f"{place}: a backbone is the folder that holds its {CONFIG} and its weights.")
        if os.path.isdir(place):  # noqa: PTH112
            raise EvidiaError(f"{place}: {_why_no_weights(place)}")
    if is_on_network(name):
        raise EvidiaError(f"The backbone {name} is on a file server. Copy its folder to this machine.")
    if Path(name).is_absolute():
        raise EvidiaError(f"The backbone {name} is not on this machine: there is no such folder.")
    raise EvidiaError(
        f"The backbone {name} is not on this machine. Fetch it in the Models workspace or with "
        f"`evidia models fetch {name}`, or use texture features, which need none."
    )


def _places(name: str) -> list[Path]:
    places = [home / "backbones" / folder_name(name) for home in (resources.FOLDER, data_folder())]
    return places if is_on_network(name) else [*places, Path(name)]


def _has_weights(folder: Path) -> bool:
    # Unlike `Path.is_file`, this takes a name that no file could have for a missing file.
    return any(os.path.isfile(folder / name) for name in (WEIGHTS, SHARDS))  # noqa: PTH113


def _why_no_weights(folder: Path) -> str:
    files = sorted(folder.iterdir())
    if others := [file.name for file in files if file.suffix == ".safetensors"]:
        return f"it holds {others[0]}, but neither {WEIGHTS} nor, for weights in several files, {SHARDS}."
    if pickles := [file.name for file in files if file.suffix in _PICKLES]:
        return (
            f"its weights are only in {pickles[0]}, a pickle, which could run code. Convert it to {WEIGHTS}, "
            "as the manual shows under Models, Backbones."
        )
    return f"this is not a backbone's folder, as it holds no {WEIGHTS}."


def backbone_digest(name: str) -> str:
    """A digest of its weights and, after a hyphen, one of its configuration and colours."""
    path = require_backbone(name)
    if name == DEFAULT_BACKBONE:
        return weights_digest(path)
    return f"{weights_digest(path)}-{_reading_digest(open_backbone(path))}"


@lru_cache(maxsize=8)
def _reading_digest(folder: BackboneFolder) -> str:
    config = {
        key: value for key, value in folder.config.items() if not key.startswith(("_", "transformers_"))
    }
    reading = json.dumps([config, folder.colours], sort_keys=True)
    return hashlib.sha256(reading.encode()).hexdigest()[:16]


def weights_digest(folder: Path) -> str:
    states = ((file, file.stat()) for file in weight_files(folder))
    digests = [_digest(file, state.st_size, state.st_mtime_ns) for file, state in states]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@lru_cache(maxsize=256)
def _digest(file: Path, size: int, changed: int) -> str:
    with file.open("rb") as weights:
        return hashlib.file_digest(weights, "sha256").hexdigest()


def fetch(job: Job, name: str) -> Path:
    """The job that fetches a backbone."""
    job.begin(f"Fetching {name}")
    return fetch_backbone(name)


def fetch_backbone(name: str) -> Path:
    """Download a backbone from huggingface.co, unless it is here already."""
    if folder := find_backbone(name):
        return folder
    if not re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name, re.ASCII):
        raise EvidiaError(
            f"“{name[:200]}” is neither a backbone's folder nor a name like {DEFAULT_BACKBONE}."
        )
    folder = data_folder() / "backbones" / folder_name(name)
    draft = folder.with_name(f".{folder.name}")
    try:
        files = _download(name, draft)
        folder.mkdir(exist_ok=True)
        for file in files:  # What `find_backbone` looks for comes last, so a folder that has it is complete.
            put_in_place(draft / file, folder / file)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise EvidiaError(f"{name} could not be fetched; check its name and the network ({cause})") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def _download(name: str, folder: Path) -> list[str]:
    import huggingface_hub as hub  # Only a download loads the code that reaches the network.
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils import disable_progress_bars

    def first_of(*files: str) -> list[str]:
        for file in files:
            with suppress(EntryNotFoundError):
                hub.hf_hub_download(name, file, local_dir=folder)
                return [file]
        return []

    disable_progress_bars()
    hub.hf_hub_download(name, CONFIG, local_dir=folder)
    is_timm = "architecture" in read_json(folder / CONFIG)
    colours = [] if is_timm else first_of("preprocessor_config.json", "processor_config.json", "README.md")
    if not (weights := first_of(WEIGHTS, SHARDS)):
        raise EvidiaError(f"no {WEIGHTS} was found; weights in a pickle must be downloaded and converted")
    shards = shard_names(folder / SHARDS) if weights == [SHARDS] else []
    for shard in shards:
        hub.hf_hub_download(name, shard, local_dir=folder)
    return [CONFIG, *colours, *shards, *weights]
