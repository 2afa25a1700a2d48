"""`user_id`: the encoder reads one new, learned token for the annotator (Kocoń et al., 2023)."""

from transformers import PreTrainedTokenizerBase

from rashomon.models.architectures.architecture import Architecture
from rashomon.models.architectures.baseline import LinearHead


def new_tokens(tokenizer: PreTrainedTokenizerBase, embeddings: int, annotators: int) -> list[list[int]]:
    return [[embeddings + annotator] for annotator in range(annotators)]


ARCHITECTURE = Architecture("user_id", LinearHead, annotator_tokens=new_tokens)
