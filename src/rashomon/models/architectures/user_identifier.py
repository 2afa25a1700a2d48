"""`user_identifier`: the encoder reads a fixed string of ordinary tokens for the annotator.

From Mireshghallah et al. (2022), as Kocoń et al. (2023) use it.
"""

import numpy as np
from transformers import PreTrainedTokenizerBase

from rashomon.models.architectures.architecture import Architecture
from rashomon.models.architectures.baseline import LinearHead

TOKENS = 10


def identifiers(tokenizer: PreTrainedTokenizerBase, embeddings: int, annotators: int) -> list[list[int]]:
    """Distinct random strings. They are part of the data, so training seeds do not change them."""
    special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
    ordinary = np.sort(
        [id_ for token, id_ in tokenizer.get_vocab().items() if id_ not in special and "[unused" not in token]
    )
    generator = np.random.default_rng(0)
    drawn: dict[tuple[int, ...], None] = {}  # A set that keeps its order.
    while len(drawn) < annotators:
        identifier = generator.choice(ordinary, TOKENS).tolist()
        drawn[tuple(identifier)] = None
    return [list(identifier) for identifier in drawn]


ARCHITECTURE = Architecture("user_identifier", LinearHead, annotator_tokens=identifiers)
