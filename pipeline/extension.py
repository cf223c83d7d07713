"""What a user adds to the pipeline: further components, another `run_fn`, another detector."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shelfsight.support.digests import code_digest
from shelfsight.support.errors import InputError
from shelfsight.support.user_code import describe_failure, file_of, load_module
from shelfsight.trainer_module.options import TrainingOptions

STOCK_RUN_FN = "shelfsight.trainer_module.run:run_fn"

AddComponents = Callable[[Mapping[str, Any]], Iterable[Any]]
"""Takes the stock components by ID, and gives further ones."""


@dataclass(frozen=True)
class Extension:
    components: AddComponents | None = None
    run_fn: str = STOCK_RUN_FN  # As `user_code.find` takes it.
    # Only if it shapes the model, so that editing a further component trains nothing again.
    training_file: Path | None = None

    @property
    def has_own_run_fn(self) -> bool:
        return not self.run_fn.startswith("shelfsight.")


def extension_in(options: TrainingOptions) -> Extension:
    module_file, detector = options.module_file, options.detector_name
    if module_file is None:
        return Extension()
    defined = vars(load_module(module_file))
    if not defined.keys() & {"components", "run_fn", detector}:
        raise InputError(f"{module_file} defines none of `components`, `run_fn` and `{detector}`.")
    return Extension(
        defined.get("components"),
        f"{module_file}:run_fn" if "run_fn" in defined else STOCK_RUN_FN,
        module_file if defined.keys() & {"run_fn", detector} else None,
    )


def further_components(extension: Extension, stock: Mapping[str, Any]) -> list[Any]:
    if extension.components is None:
        return []
    file = file_of(extension.components)
    try:
        components = list(extension.components(stock))
    except Exception as error:
        raise InputError(describe_failure(error, file)) from error
    for component in components:
        if component.id in stock:
            raise InputError(f"{file}: {component.id} is taken. Use `.with_id(...)` for another.")
        # TFX keys its cache on an executor's name, so edited code would be a stale hit.
        component.exec_properties["module_digest"] = code_digest(file)
    return components
