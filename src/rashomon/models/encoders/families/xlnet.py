"""XLNet. Its positions are relative, so it has no limit on length, and is padded."""

from rashomon.models.encoders.family import Family

XLNET = Family(
    model_types=("xlnet",),
    takes_float_mask=True,  # It computes `1.0 - mask`, which torch's exporter cannot do with integers.
)
