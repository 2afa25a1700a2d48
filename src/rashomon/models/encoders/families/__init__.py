"""A file for each family of encoders. `rashomon.models.encoders` lists them."""
