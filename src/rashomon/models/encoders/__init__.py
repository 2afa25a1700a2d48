"""Hugging Face encoders: loading them, and turning tokens into one vector for each text.

Read `loading`, then `encoding`, then `packing`. Whatever sets one kind of encoder apart from the others is
in its file under `families/`. A new family is a file there and a line below. From outside the package, call
`register_family` instead.
"""

from transformers import PreTrainedConfig

from rashomon.models.encoders.families import bert, deberta, modernbert, mpnet, plain, roberta, xlnet
from rashomon.models.encoders.family import Family

__all__ = ["Family", "find_family", "register_family"]

FAMILIES: list[Family] = [
    bert.BERT,
    roberta.ROBERTA,
    modernbert.MODERNBERT,
    deberta.DEBERTA,
    deberta.DEBERTA_V2,
    mpnet.MPNET,
    xlnet.XLNET,
    plain.PLAIN,
]
TESTED_FAMILIES = tuple(FAMILIES)
"""Those above, which the tests run. One from outside is checked whenever a member is loaded."""


def find_family(config: PreTrainedConfig) -> Family:
    """The family of an encoder. One that no family names gets the defaults, which suit most encoders.

    Args:
        config: The encoder's configuration, as `AutoConfig.from_pretrained` gives it.

    >>> from transformers import AutoConfig
    >>> find_family(AutoConfig.for_model("xlm-roberta")).packs
    True
    """
    for family in FAMILIES:
        if config.model_type in family.model_types:
            return family
    return Family(model_types=(config.model_type,))


def register_family(family: Family) -> None:
    """Make a family known in this process. Encoders that are loaded from then on are treated as it says.

    Args:
        family: The new family. No other family may name any of its model types.

    >>> from transformers import AutoConfig
    >>> register_family(Family(model_types=("ernie",), packs=True))
    >>> find_family(AutoConfig.for_model("ernie")).packs
    True
    """
    known = {model_type for other in FAMILIES for model_type in other.model_types}
    for model_type in family.model_types:
        if model_type in known:
            raise ValueError(f"The model type {model_type!r} already belongs to a family.")
    FAMILIES.append(family)
