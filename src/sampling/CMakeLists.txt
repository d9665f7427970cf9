weft_layer(sampling USES model)
