weft_layer(config USES base)
