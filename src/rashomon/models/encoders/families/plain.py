"""Encoders that the defaults suit. They are named so that the tests train and serve each of them."""

from rashomon.models.encoders.family import Family

PLAIN = Family(
    model_types=(
        "albert",
        "squeezebert",  # Its attention is its own, over convolutions.
        "gpt2",  # This and Llama are decoders. Our packed attention has no causal mask.
        "llama",
    )
)
