"""BERT, and the encoders that keep its learned absolute positions and full attention.

MiniLM and most sentence-transformers models are BERTs too, by their config.json.
"""

from rashomon.models.encoders.family import Family

BERT = Family(model_types=("bert", "distilbert", "electra"), packs=True, has_bert_layers=True)
