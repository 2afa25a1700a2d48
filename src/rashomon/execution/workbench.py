"""What the training commands share: the store, the workers, and data that is loaded and tokenised once."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

import torch

from rashomon.data.corpus import load_corpus
from rashomon.data.upsampling import upsampled_rows
from rashomon.execution.kept_weights import remove_orphaned_checkpoints
from rashomon.execution.keys import with_own_key
from rashomon.execution.pool import Pool
from rashomon.models.encoders.snapshots import Snapshot, pin_encoder
from rashomon.spec.data import Data
from rashomon.spec.errors import LostError, UserError
from rashomon.spec.recipe import Model, Recipe
from rashomon.spec.records import Corpus
from rashomon.tracking import registry
from rashomon.tracking.store import open_store
from rashomon.training.setup import TrainingSetup, prepare

log = logging.getLogger(__name__)


class Workbench:
    """One command's store, workers and prepared data. `open_workbench` makes one and tidies up after it."""

    def __init__(self, stack: ExitStack, workers: int | None, scheduler: str | None) -> None:
        if workers is not None and (workers < 1 or scheduler):
            raise UserError(
                "--workers takes a count of local workers, from 1 up, and does not go with --scheduler."
            )
        self.store = open_store()
        self._stack = stack
        self._workers = workers
        self._scheduler = scheduler
        if scheduler:
            self.store.require_reachable_from_afar()
        self._corpora: dict[Data, Corpus] = {}
        self._setups: dict[tuple[Data, Model, bool], TrainingSetup] = {}
        self._encoders: dict[str, str] = {}
        self._encoder_versions: dict[str, registry.Version] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._told: set[str] = set()

    @cached_property
    def pool(self) -> Pool:
        """Started when it is first needed, so that bad input costs no cluster."""
        workers = self._workers or torch.cuda.device_count()
        if workers <= 1 and not self._scheduler:
            pool = Pool()
            self._stack.callback(pool.engines.release)
            return pool
        from rashomon.execution.cluster import local_cluster, remote_cluster

        cluster = remote_cluster(self._scheduler, self.store) if self._scheduler else local_cluster(workers)
        return self._stack.enter_context(cluster)

    def corpus(self, data: Data) -> Corpus:
        if data not in self._corpora:
            self._corpora[data] = load_corpus(data)
            self._tell(self._corpora[data].notes)
        return self._corpora[data]

    def setup(self, recipe: Recipe, with_test: bool = True) -> TrainingSetup:
        """Without its test split, for whatever makes a choice."""
        key = recipe.data, recipe.model, with_test
        if key not in self._setups:
            corpus = self.corpus(recipe.data)
            splits = {name: split for name, split in corpus.splits.items() if with_test or name != "test"}
            model = recipe.model.model_copy(update={"encoder": self.encoder(recipe)})
            # Each holds an encoder's weights, so only the latest two are kept beside the new one.
            self._setups = dict(list(self._setups.items())[-2:])
            setup = prepare(replace(corpus, splits=splits), model)
            first = self._snapshots.setdefault(model.encoder, setup.snapshot)
            first.require_same(setup.snapshot, recipe.model.encoder)
            self._tell(setup.corpus.notes)
            self._setups[key] = with_own_key(self.store, setup)
        check_against_data(recipe, self._setups[key])
        return self._setups[key]

    def encoder(self, recipe: Recipe) -> str:
        """Where transformers can load the recipe's encoder from."""
        name = recipe.model.encoder
        if name not in self._encoders:
            version = self.encoder_version(recipe)
            pinned = f"models:/{version}" if version else name
            self._encoders[name] = self._stack.enter_context(encoder_folder(pinned))
        return self._encoders[name]

    def encoder_version(self, recipe: Recipe) -> registry.Version | None:
        """The registered version that the encoder comes from. An alias is followed once for the command."""
        name = recipe.model.encoder
        if name.startswith("models:/") and name not in self._encoder_versions:
            self._encoder_versions[name] = registry.resolve(self.store, name)
        return self._encoder_versions.get(name)

    def _tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._told:
                self._told.add(note)
                log.info("%s", note)


def check_against_data(recipe: Recipe, setup: TrainingSetup) -> None:
    """The mistakes in a recipe that only its data reveals."""
    setup.task(recipe).loss(recipe.train.loss)
    if recipe.upsampling and recipe.upsampling.labels:
        upsampled_rows(setup.corpus, recipe.upsampling.labels, recipe.upsampling.factor)


@contextmanager
def encoder_folder(name: str) -> Iterator[str]:
    """Where transformers can load the encoder from, at one revision for the whole command."""
    if not name.startswith("models:/"):
        yield pin_encoder(name)
        return
    with registry.resolve(open_store(create=False), name).classifier() as folder:
        yield str(folder / "encoder")


@contextmanager
def open_workbench(workers: int | None = None, scheduler: str | None = None) -> Iterator[Workbench]:
    with ExitStack() as stack:
        bench = Workbench(stack, workers, scheduler)
        remove_orphaned_checkpoints(bench.store)
        try:
            yield bench
        except LostError:  # Perhaps its own run was deleted.
            remove_orphaned_checkpoints(bench.store)
            raise
