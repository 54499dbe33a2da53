# Builds the folder dist/evidia/. `bash scripts/bundle.sh` runs this and tries the result.
import sys

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

sys.path.insert(0, SPECPATH)
from engine.learning.backbone_files import DEFAULT_BACKBONE, folder_name, require_backbone

backbone = [
    (str(file), f"resources/backbones/{folder_name(DEFAULT_BACKBONE)}")
    for file in require_backbone(DEFAULT_BACKBONE).iterdir()
    if file.is_file()
]

analysis = Analysis(
    ["main.py"],
    pathex=[SPECPATH],
    datas=[
        *collect_data_files("resources"),
        *collect_data_files("sklearn.datasets", includes=["**/breast_cancer.*"]),  # The demo's records.
        *collect_data_files("kernels"),  # transformers reads them on import.
        ("ontology/*.owl", "ontology"),
        *backbone,
    ],
    binaries=collect_dynamic_libs("openslide_bin", search_patterns=["*.so*", "*.dll", "*.dylib"]),
    # Both libraries import these by name, when a file or a model asks for them.
    hiddenimports=[*collect_submodules("imagecodecs"), *collect_submodules("transformers.models.dinov2")],
    excludes=["tkinter", "skimage", "owlready2", "pytest", "hypothesis", "mypy", "IPython"],
    # torch-geometric reads its own sources, and those of our layers, to learn their signatures.
    module_collection_mode={"torch_geometric": "pyz+py", "engine.tissue": "pyz+py"},
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="evidia")
COLLECT(program, analysis.binaries, analysis.datas, name="evidia")
