# Many requests at once, with a cache that outlives the program.
max_batch_size: 32
max_num_tokens: 1024
max_seq_len: 8192

kv_cache_config:
  free_gpu_memory_fraction: 0.8
  disk_cache_path: ~/.cache/weft/kv
  disk_cache_size: 4G

scheduler_config:
  capacity_scheduler_policy: MAX_UTILIZATION
  context_chunking_policy: EQUAL_PROGRESS
  inter_token_ms: 100

speculative_config:
  decoding_type: NGram
  max_draft_len: 7
  max_concurrency: 8
