weft_layer(formats USES base)
