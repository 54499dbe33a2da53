"""Checking an installation: each engine's default model is run on a built-in sample.

Libraries are imported inside the checks, so that one which cannot be loaded is reported as a failed check.
"""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import engine
from engine.errors import EvidiaError, explain
from engine.folders import cache_folder, data_folder, log_file
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.scratch import scratch_folder
from engine.workflows.core.service import Line, service_of


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def examine() -> Iterator[Check]:
    """Run every check, whether or not one fails. Nothing of the user's is read or changed."""
    yield _attempt("versions", _versions)
    yield _attempt("device", _device)
    yield _attempt("folders", _folders)
    with scratch_folder() as folder, Project.create(Path(folder, "project")) as project:
        for kind in Kind:
            yield _attempt(kind.value, _run_engine, project, kind)


def _attempt(name: str, check: Callable[..., str], *arguments: object) -> Check:
    try:
        return Check(name, True, check(*arguments))
    except Exception as error:
        return Check(name, False, explain(error))


def _versions() -> str:
    import openslide
    import torch
    import torch_geometric
    import transformers

    from engine.learning.onnx_runtime import onnxruntime

    versions = {
        "Evidia": engine.__version__,
        "Python": platform.python_version(),
        "PyTorch": torch.__version__,
        "ONNX Runtime": onnxruntime.__version__,
        "PyG": torch_geometric.__version__,
        "Transformers": transformers.__version__,
        "OpenSlide": openslide.__library_version__,
        platform.system(): platform.release(),
    }
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _device() -> str:
    import torch

    from engine.learning.device import backbone_arithmetic, backbone_device, best_device, gpu_faults

    device = best_device()
    backbone = f"the default backbone runs on {backbone_device().type.upper()} in {backbone_arithmetic()}"
    if device.type == "cuda":
        return f"GPU: {torch.cuda.get_device_name(device)}; {backbone}"
    unused = "".join(
        f"; the GPU is not used, as this PyTorch cannot run on it ({why})" for why in gpu_faults()
    )
    return f"CPU, threads: {torch.get_num_threads()}; {backbone}{unused}"


def _folders() -> str:
    folders = {"data": data_folder(), "cache": cache_folder(), "log": log_file().parent}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder):  # On Windows, `tempfile` tries for hours where it may not write.
            pass
    return "; ".join(f"{name} in {folder}" for name, folder in folders.items())


def _run_engine(project: Project, kind: Kind) -> str:
    """Run an engine on a synthetic sample, which shows that its model runs and not how good it is."""
    service = service_of(kind)
    entry = project.images.add(service.write_sample(project.folder.parent), kind)
    if kind.is_taught:
        return f"A model was taught and run on a built-in sample ({service.teach_sample(project, entry)})"
    model = service.serving_model(None)
    parts: list[object] = []
    service.analyse(Job(on_partial=parts.append), project, [entry], model.path)
    lines = [part for part in parts if isinstance(part, Line)]
    judged = service.review.count(project, entry)
    if not judged:
        errors = (line.error for line in lines if line.error)
        raise EvidiaError(next(errors, f"{model.name} gave no verdict on the sample."))
    missing = {name for each in service.list_models() if (name := service.missing_backbone(each))}
    lacking = "".join(f"; {name} has not been fetched" for name in sorted(missing))
    return f"{model.name} ran on a built-in sample ({kind.nouns} judged: {judged}){lacking}"
