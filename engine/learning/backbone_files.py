"""Where pretrained backbones lie, and the only code in Evidia that downloads anything."""

import hashlib
import os
import re
import shutil
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import resources
from engine.errors import EvidiaError
from engine.files import is_on_network
from engine.folders import data_folder

DEFAULT_BACKBONE = "facebook/dinov2-small"
COMPARISON_CNN = "microsoft/resnet-50"

WEIGHTS = "model.safetensors"  # Never a pickle, which could run code.


def folder_name(name: str) -> str:
    return quote(name.replace("/", "--"), safe="")


def find_backbone(name: str) -> Path | None:
    """The folder of a hub name that was bundled or fetched, or `name` itself if it is such a folder."""
    homes = (resources.FOLDER, data_folder())
    places = [*(home / "backbones" / folder_name(name) for home in homes)]
    places += [] if is_on_network(name) else [Path(name)]
    # Unlike `Path.is_file`, this takes a name that no file could have for a missing file.
    return next((place for place in places if os.path.isfile(place / WEIGHTS)), None)  # noqa: PTH113


def require_backbone(name: str) -> Path:
    if folder := find_backbone(name):
        return folder
    raise EvidiaError(
        f"The backbone {name} is not on this machine. Fetch it in the Models workspace or with "
        f"`evidia models fetch {name}`, or use texture features, which need none."
    )


def backbone_digest(name: str) -> str:
    file = require_backbone(name) / WEIGHTS
    state = file.stat()
    return _digest(file, state.st_size, state.st_mtime_ns)


@lru_cache(maxsize=8)
def _digest(file: Path, size: int, changed: int) -> str:
    with file.open("rb") as weights:
        return hashlib.file_digest(weights, "sha256").hexdigest()


def fetch_backbone(name: str) -> Path:
    """Download a backbone from huggingface.co, unless it is here already."""
    if folder := find_backbone(name):
        return folder
    if not re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name, re.ASCII):
        raise EvidiaError(
            f"“{name[:200]}” is neither a backbone's folder nor a name like {DEFAULT_BACKBONE}."
        )
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    folder = data_folder() / "backbones" / folder_name(name)
    try:
        # The weights come last and appear whole, so a folder that has them is complete.
        for file in ("config.json", "preprocessor_config.json", WEIGHTS):
            hf_hub_download(name, file, local_dir=folder)
    except Exception as error:
        shutil.rmtree(folder, ignore_errors=True)
        cause = str(error).partition("\n")[0]
        raise EvidiaError(f"{name} could not be fetched; check its name and the network ({cause})") from error
    return folder
