weft_layer(model USES backend)
