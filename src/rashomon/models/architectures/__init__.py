"""The ways in which a classifier can take the annotator into account.

A new architecture is a file here and a line below. From outside the package, call `register_architecture`.
"""

import inspect
from pathlib import Path

from rashomon.extensions import load_extensions
from rashomon.models.architectures import baseline, hubi_medium, personal, user_id, user_identifier
from rashomon.models.architectures.architecture import Architecture, Head
from rashomon.models.architectures.offsets import AnnotatorOffsets
from rashomon.spec.errors import UserError, nearest

__all__ = ["AnnotatorOffsets", "Architecture", "Head", "find_architecture", "register_architecture"]

ARCHITECTURES: list[Architecture] = [
    baseline.ARCHITECTURE,
    personal.ARCHITECTURE,
    user_id.ARCHITECTURE,
    user_identifier.ARCHITECTURE,
    hubi_medium.ARCHITECTURE,
]
_REGISTERED_BY: dict[str, Path | None] = {}
"""For each architecture from outside the package, the module that registered it. None for a script."""


def find_architecture(name: str) -> Architecture:
    """The architecture that a recipe or a stored model names."""
    load_extensions()
    known = {architecture.name: architecture for architecture in ARCHITECTURES}
    if name not in known:
        raise UserError(
            f"model.architecture {name!r} is not one of Rashomon's, and no extension has registered it. "
            + nearest(name, known)
        )
    return known[name]


def register_architecture(architecture: Architecture) -> None:
    """Make an architecture known in this process, so that `model.architecture` may name it.

    Call it from the module that defines the head. A registered model carries that file with it.

    Args:
        architecture: The new architecture. Stored models refer to it by name, so its name must be new.

    >>> from torch import nn
    >>> class TwoLayers(Head):
    ...     def __init__(self, hidden, config):
    ...         super().__init__(hidden, config)
    ...         self.inner = nn.Linear(hidden, 64)
    ...         self.output = nn.Linear(64, self.link.scores)
    ...     def forward(self, vectors, annotators):
    ...         return self.link(self.output(self.inner(vectors).tanh()))
    >>> register_architecture(Architecture("two_layers", TwoLayers, uses_annotators=False))
    >>> find_architecture("two_layers").head is TwoLayers
    True
    """
    if any(known.name == architecture.name for known in ARCHITECTURES):
        raise ValueError(
            f"The architecture {architecture.name!r} is already registered. Choose another name."
        )
    ARCHITECTURES.append(architecture)
    caller = inspect.stack(context=0)[1].frame.f_globals
    is_module = caller["__name__"] != "__main__" and "__file__" in caller
    _REGISTERED_BY[architecture.name] = Path(caller["__file__"]) if is_module else None


def files_to_carry(name: str) -> list[Path]:
    """The files outside this package without which a stored model of this architecture cannot load."""
    if name not in _REGISTERED_BY:
        return []
    file = _REGISTERED_BY[name]
    if file is None:
        raise UserError(
            f"The architecture {name!r} is registered by a script or a notebook, which a model cannot carry. "
            "Move its head and the call of register_architecture into a module, import that, and run the "
            "same command to go on. The seeds' results are kept."
        )
    return [file]
