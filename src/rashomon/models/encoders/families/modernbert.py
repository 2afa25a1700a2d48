"""ModernBERT: rotary positions, and local attention in two layers of every three.

It packs, because the rotation is applied to queries and keys before attention, from the `position_ids` that
we give. A local layer passes its window to the attention function as `sliding_window`, which `packing`
keeps to within each text. Its linear layers and norms have no biases.
"""

from rashomon.models.encoders.family import Family

MODERNBERT = Family(model_types=("modernbert",), packs=True)
