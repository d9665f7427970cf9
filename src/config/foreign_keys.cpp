#include "config/foreign_keys.h"

#include "config/keys.h"

namespace weft {
namespace {

struct ForeignGroup {
  std::string_view section;
  std::string_view names;  // With a space between each two.
  std::string_view refusal;
  std::string_view harmless;
};

constexpr ForeignGroup kForeignGroups[] = {
    {"",
     "context_parallel_size moe_cluster_parallel_size moe_expert_parallel_size "
     "moe_tensor_parallel_size pipeline_parallel_size tensor_parallel_size",
     "Weft runs a model on one device", "1 -1"},
    {"", "dwdp_config pp_partition", "Weft runs a model on one device"},
    {"", "max_beam_width", "Weft has no beam search", "1"},
    {"", "enable_lora lora_config", "Weft has no LoRA adapters"},
    {"", "cache_transceiver_config kv_connector_config",
     "Weft shares its cache with no other server"},
    {"", "kv_cache_compression_config sparse_attention_config",
     "Weft thins attention only by max_attention_window"},
    {"", "encode_only mm_encoder_only", "Weft runs only decoders"},
    {"", "batched_logits_processor checkpoint_loader custom_tokenizer", "Weft runs no Python code"},
    {"", "model", "Weft takes the model from the command line"},
    {"", "tokenizer", "Weft uses the model's own tokenizer"},
    {"", "revision tokenizer_revision", "Weft takes no revision from this file", "main"},
    {"", "checkpoint_format load_format model_kwargs", "Weft loads a model as it is published",
     "auto hf"},
    {"", "quant_config", "Weft quantises weights only with --quantize"},
    {"", "decoding_config", "Weft drafts only as speculative_config says"},
    {kCacheSection, "max_gpu_total_bytes",
     "Weft limits the cache only by max_tokens and free_gpu_memory_fraction"},
    {kGraphSection, "mode", "Weft records only decode steps", "decode"},

    {"",
     "allreduce_strategy attention_dp_config attn_backend backend batch_wait_max_tokens_ratio "
     "batch_wait_timeout_iters batch_wait_timeout_ms checkpoint_io_policy cp_config "
     "disable_flashinfer_sampling disable_mm_encoder "
     "enable_attention_dp enable_autotuner enable_early_first_token_response "
     "enable_encoder_decoder_mixed_cuda_graph enable_energy_metrics enable_in_graph_sampling "
     "enable_iter_perf_stats enable_iter_req_stats enable_layerwise_nvtx_marker "
     "enable_lm_head_tp_in_adp enable_low_latency_host_dispatch enable_min_latency "
     "enable_mla_skip_correction enable_resource_governor enable_speculative_beam_history_d2h "
     "enable_tqdm encoder_cuda_graph_config encoder_max_batch_size encoder_max_num_tokens "
     "env_overrides force_dynamic_quantization garbage_collection_gen0_threshold "
     "gather_generation_logits generation_config gms_config gpus_per_node "
     "guided_decoding_backend iter_stats_max_iterations layer_wise_benchmarks_config "
     "max_input_len max_stats_len mla_skip_correction_threshold moe_config multimodal_config "
     "mx_config num_postprocess_workers num_serve_frontends nvfp4_gemm_config "
     "orchestrator_type otlp_traces_endpoint peft_cache_config perf_metrics_max_requests "
     "postprocess_tokenizer_dir prefill_capture_num_tokens prefill_cuda_graph_backend "
     "print_iter_log prometheus_metrics_config ray_placement_config ray_worker_extension_cls "
     "ray_worker_nsight_options reasoning_parser reorder_policy_config "
     "request_stats_max_iterations return_perf_metrics sampler_force_async_worker sampler_type "
     "skip_tokenizer_init sleep_config stream_interval telemetry_config tokenizer_mode "
     "torch_compile_config trust_remote_code use_cute_dsl_bf16_bmm use_cute_dsl_bf16_gemm "
     "use_cute_dsl_blockscaling_bmm use_cute_dsl_blockscaling_mm use_fine_grained_sync"},
    {kCacheSection,
     "attention_dp_events_gather_period_ms avg_seq_len block_reuse_config block_reuse_policy "
     "copy_on_partial_reuse cross_kv_cache_fraction disk_prefetch_num_reqs "
     "enable_kv_pool_rebalance event_buffer_max_size fp8_context_mla_kv_len_cap "
     "iteration_stats_interval kv_cache_event_hash_algo kv_events_config "
     "kv_pool_rebalance_check_interval kv_pool_rebalance_cooldown_secs "
     "kv_pool_rebalance_min_sampled_kv_caches kv_pool_rebalance_moving_average_decay "
     "kv_pool_rebalance_ratio_threshold kv_pool_rebalance_target_ratio_update_interval "
     "mamba_ssm_cache_dtype mamba_ssm_philox_rounds mamba_ssm_stochastic_rounding "
     "mamba_state_cache_interval mamba_state_config max_util_for_resume onboard_blocks "
     "pool_ratio secondary_offload_min_priority sink_token_length use_kv_cache_manager_v2 "
     "use_uvm"},
    {kSchedulerSection,
     "dynamic_batch_config enable_prefix_aware_scheduling use_python_scheduler "
     "waiting_queue_policy"},
    {kDraftSection,
     "acceptance_length_threshold acceptance_rate_threshold acceptance_rate_window_size "
     "acceptance_window advanced_sampling_mode allow_advanced_sampling draft_len_schedule "
     "enable_penalty is_keep_all is_public_pool is_use_oldest load_format "
     "max_total_draft_tokens use_rejection_sampling"},
    // These belong to the kinds of draft that decoding_type refuses.
    {kDraftSection,
     "attention_backend begin_thinking_phase_token block_size dynamic_tree_max_topK "
     "eagle3_layers_to_capture eagle3_model_arch eagle3_one_model eagle_choices "
     "enable_global_pool end_thinking_phase_token global_pool_size greedy_sampling "
     "markov_head_type markov_rank mask_token_id max_non_leaves_per_layer mtp_eagle_one_model "
     "num_eagle_layers num_nextn_predict_layers posterior_threshold relaxed_delta relaxed_topk "
     "sa_config target_layer_ids use_dynamic_tree use_mtp_vanilla "
     "use_relaxed_acceptance_for_thinking write_interval"},
    {kGraphSection, "max_num_token max_seq_len num_tokens seq_lens"},
};

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.push_back(text.substr(start, text.find(' ', start) - start));
  }
  return words;
}

}  // namespace

std::vector<ForeignKey> foreign_keys() {
  std::vector<ForeignKey> keys;
  for (const ForeignGroup& group : kForeignGroups) {
    const std::vector<std::string_view> harmless = words_of(group.harmless);
    for (const std::string_view name : words_of(group.names)) {
      keys.push_back({group.section, name, group.refusal, harmless});
    }
  }
  return keys;
}

}  // namespace weft
