weft_layer(cache USES base)
