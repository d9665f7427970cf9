# Drafts for a larger SmolLM2, such as HuggingFaceTB/SmolLM2-1.7B-Instruct.
speculative_config:
  decoding_type: DraftTarget
  speculative_model: HuggingFaceTB/SmolLM2-135M-Instruct
  max_draft_len: 4
