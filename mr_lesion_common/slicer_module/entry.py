"""What a module's entry file needs while Slicer starts. Nothing heavy is imported here."""

import importlib
from collections.abc import Callable
from typing import Any

import slicer

CATEGORY = "MRLesionTools"


def lazy_classes(module: str, package: str) -> Callable[[str], Any]:
    """A module `__getattr__` that imports the Logic and Widget classes when they are first asked for."""

    def load(file: str, name: str) -> Any:
        return getattr(importlib.import_module(f"{package}.slicer_module.{file}"), name)

    def find(name: str) -> Any:
        if name == f"{module}Logic":
            return load("logic", name)
        if name == f"{module}Widget":  # Slicer looks this up as it starts, but calls it only when opened.
            return lambda *arguments: load("widget", name)(*arguments)
        raise AttributeError(name)

    return find


def on_startup(samples: list[dict[str, Any]]) -> None:
    """Register sample data and the layouts once the application is up."""

    def register() -> None:
        from .layouts import register_layouts

        register_layouts()
        if hasattr(slicer.modules, "sampledata"):
            logic = importlib.import_module("SampleData").SampleDataLogic
            for sample in samples:
                logic.registerCustomSampleDataSource(category=CATEGORY, **sample)

    if (
        window := slicer.util.mainWindow()
    ) and window.visible:  # The folder was dropped onto a running Slicer.
        register()
    else:
        slicer.app.connect("startupCompleted()", register)
