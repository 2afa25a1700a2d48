"""Part of stored format 1: the entry file of a model that was registered in it imports this name."""

from rashomon.tasks import make_task

__all__ = ["make_task"]
