"""MPNet numbers positions as RoBERTa does. It adds a position bias to attention scores, so it is padded."""

from rashomon.models.encoders.family import Family

MPNET = Family(model_types=("mpnet",), positions_follow_padding_id=True)
