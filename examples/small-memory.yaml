# A small cache. Both cache settings change what the model says, so check them with
# `weft perplexity MODEL --config small-memory.yaml`.
max_batch_size: 4
max_num_tokens: 256

kv_cache_config:
  dtype: int8
  max_attention_window: [512, 512, 512, 8192]  # Three layers in four see only 512 tokens.
