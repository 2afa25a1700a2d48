"""RoBERTa and its relatives: BERT's layers, with fairseq's way of numbering positions.

The position embeddings up to `pad_token_id` belong to no real token. That is why a table of 514 positions
holds texts of only 512 tokens.
"""

from rashomon.models.encoders.family import Family

ROBERTA = Family(
    model_types=("roberta", "xlm-roberta", "camembert"),
    packs=True,
    has_bert_layers=True,
    positions_follow_padding_id=True,
)
