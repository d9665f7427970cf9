weft_layer(backend USES formats cache)

# Vectors wider than the baseline's cross only inlined calls, so no ABI is involved.
target_compile_options(weft_backend PUBLIC -Wno-psabi)
