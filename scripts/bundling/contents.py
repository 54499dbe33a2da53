"""Which modules and files go into the executable, beyond or against what PyInstaller finds."""

import re
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from engine.learning.backbone_files import DEFAULT_BACKBONE, folder_name, require_backbone
from scripts.bundling import ROOT, Entry

# They stay files of their own, so that a user can replace them.
LGPL_PACKAGES = ("openslide", "openslide_bin", "owlready2", "pylibCZIrw", "PySide6", "shiboken6")

# Libraries import these only for features that Evidia does not use.
_UNUSED_MODULES = """
    onnx.backend onnx.reference onnxruntime.quantization onnxruntime.tools onnxruntime.transformers
    _pytest aiohttp bokeh curses dask.dataframe hf_xet hypothesis imageio IPython mypy networkx
    owlready2_optimized pandas pip py pytest qtpy rdflib readline setuptools tkinter yarl PIL._avif
    PIL.AvifImagePlugin PySide6.QtNetwork PySide6.QtUiTools torch.utils.benchmark torch.utils.tensorboard
    torch.testing._internal.common_methods_invocations torch.testing._internal.opinfo
    pyqtgraph.examples pyqtgraph.exporters pyqtgraph.jupyter pyqtgraph.opengl skimage.data skimage.io
""".split()  # noqa: SIM905

# The larger codecs that no scanner or camera writes into a TIFF, and the package's image viewer.
_UNUSED_CODECS = re.compile(
    r"\._(_main__|avif|blosc2?|cms|lzham|meshopt|pcodec|sperr|sz3|tiff|ultrahdr|zfp)$"
)

_UNUSED_FILES = re.compile(
    r"""
      torch/(test|include|share)/ | torch/bin/(?!torch_shm_manager)
    | torch/lib/(lib)?(\w*test\w*|backend_with_compiler|aoti_custom_ops)\.
    # Of its sources, torch reads only its settings and those with overloads.
    | torch/(?!(.*config|(nn/)?functional|nn/modules/rnn)\.py$).*\.py$
    # timm imports torchvision, and calls none of its operators or codecs.
    | torchvision\.libs/ | torchvision/(_C|image)\w*\.(so|pyd)
    | PySide6/(Qt/)?translations/
    | PySide6/(Qt/)?plugins/(egldeviceintegrations|generic|networkinformation|tls)/
    | PySide6/(Qt/)?plugins/\w+/(lib)?q(eglfs|gtk3|linuxfb|minimalegl|pdf|vkkhrdisplay|vnc|tvirtualkey\w+)\.
    | PySide6/opengl32sw\.dll | cv2/opencv_videoio_ffmpeg
    # The Python module holds all of ONNX Runtime. This is a second copy, for programs in C.
    | onnxruntime/capi/(lib)?onnxruntime\.(so|dll|[\d.]*dylib) | onnx/.*\.(h|cc|in|onnx|pb|proto3?)$
    | qtawesome/fonts/(?!materialdesignicons6-)
    | matplotlib/mpl-data/(sample_data|images)/
    | sklearn/datasets/(tests|images)/ | sklearn/.*\.(pyx|pxd|pxi|tp|h|cpp|build)$
    """,
    re.VERBOSE,
)


def _families() -> tuple[set[str], set[str]]:
    """Of the model families in `transformers`, those that can be a backbone, and the others."""
    from transformers import models
    from transformers.models.auto import configuration_auto, modeling_auto

    kinds = [
        *modeling_auto.MODEL_FOR_IMAGE_MAPPING_NAMES,
        *modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
        *modeling_auto.MODEL_FOR_BACKBONE_MAPPING_NAMES,
    ]
    kept = {
        "auto",
        "clip",
        "siglip",
        "encoder_decoder",
        *map(configuration_auto.model_type_to_module_name, kinds),
    }
    every = {file.parent.name for file in Path(models.__file__).parent.glob("*/__init__.py")}
    return every & kept, every - kept


def hidden_modules() -> list[str]:
    """What is imported by name, when a page, a file or a model asks for it."""
    folder = Path(find_spec("transformers").origin).parent / "models"  # type: ignore[arg-type, union-attr]
    ours = [file for package in ("cli", "engine", "gui") for file in (ROOT / package).rglob("[!_]*.py")]
    return [
        *(".".join(file.relative_to(ROOT).with_suffix("").parts) for file in sorted(ours)),
        "markdown_it",
        "PySide6.QtOpenGL",  # pyqtgraph imports both by name, though it is never asked to use them.
        "PySide6.QtOpenGLWidgets",
        "scripts.bundling.numba_cache",
        *collect_submodules("imagecodecs", lambda name: not _UNUSED_CODECS.search(name)),
        *(
            f"transformers.models.{family}.{file.stem}"
            for family in sorted(_families()[0])
            for pattern in ("configuration_*.py", "modeling_*.py")
            for file in sorted((folder / family).glob(pattern))
        ),
        *collect_submodules("fontTools.ttLib.tables"),
        *collect_submodules("distributed", lambda name: not re.search("tests|_test|dashboard|pytest", name)),
        "qtawesome",  # The window finds its icon font by this package.
    ]


def unused_modules() -> list[str]:
    return [*_UNUSED_MODULES, *(f"transformers.models.{family}" for family in sorted(_families()[1]))]


def data_files() -> list[tuple[str, str]]:
    """Pairs of a source and a folder in the bundle."""
    backbone = f"resources/backbones/{folder_name(DEFAULT_BACKBONE)}"
    return [
        *collect_data_files("resources"),
        *collect_data_files("ontology", includes=["*.owl"]),
        *collect_data_files("kernels"),  # transformers reads them on import.
        *collect_data_files("owlready2", includes=["pellet/LICENSE.txt"]),  # It lists this folder on import.
        (str(ROOT / "docs"), "docs"),
        *((str(file), backbone) for file in require_backbone(DEFAULT_BACKBONE).iterdir() if file.is_file()),
    ]


def used(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if not _UNUSED_FILES.match(Path(entry[0]).as_posix())]
