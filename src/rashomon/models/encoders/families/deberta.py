"""DeBERTa. Its attention scores depend on the distance between tokens, in code of its own, so it is padded.

microsoft/deberta-large has only .bin weights, and DeBERTa-v3's tokenizer is only a SentencePiece file.
`loading` reads both, as it does for any encoder.
"""

from rashomon.models.encoders.family import Family

# It masks attention scores with fp32's lowest number, which is beyond the range of bf16.
DEBERTA = Family(model_types=("deberta",), overflows_in_bf16=True)

# DeBERTa-v3 and mDeBERTa have this model type too.
DEBERTA_V2 = Family(model_types=("deberta-v2",))
