#include "server/metrics.h"

#include <fmt/core.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace weft {
namespace {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;

std::string kind_label(const LayerGroup& group) {
  if (group.kind == GroupKind::Window) return fmt::format("window {}", group.window);
  return group.kind == GroupKind::Full ? "full" : "recurrent";
}

const char* finish_label(FinishReason finish) {
  if (finish == FinishReason::Stop) return "stop";
  if (finish == FinishReason::Length) return "length";
  return finish == FinishReason::Cancelled ? "cancelled" : "failed";
}

void raise_to(Counter& counter, int64_t total) {
  counter.Increment(static_cast<double>(total) - counter.Value());
}

}  // namespace

class Metrics::Impl {
 public:
  prometheus::Family<Counter>& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  prometheus::Family<Gauge>& gauges(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }
  Counter& counter(const char* name, const char* help) { return counters(name, help).Add({}); }
  Gauge& gauge(const char* name, const char* help) { return gauges(name, help).Add({}); }
  Histogram& seconds(const char* name, const char* help) {
    const Histogram::BucketBoundaries bounds{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5,
                                             1,     2,     5,     10,   20,   50,   100, 200, 500};
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, bounds);
  }

  struct GroupPages {
    Gauge* pinned;
    Gauge* cached;
  };

  prometheus::Registry registry;

  // Routers read these three by vLLM's names.
  Gauge& waiting = gauge("vllm:num_requests_waiting", "Replies that wait to run.");
  Gauge& running = gauge("vllm:num_requests_running", "Replies that are running.");
  Gauge& usage = gauge("vllm:kv_cache_usage_perc", "Share of the cache that they hold, 0 to 1.");

  Gauge& in_flight = gauge("weft_requests_in_flight", "Replies that wait or run.");
  Gauge& cache_bytes = gauge("weft_cache_bytes", "Cache in use, pinned or kept for reuse.");
  Gauge& cache_capacity = gauge("weft_cache_capacity_bytes", "The most that the cache may take.");
  prometheus::Family<Gauge>& pages = gauges("weft_cache_pages", "Pages of each layer group.");
  std::vector<GroupPages> group_pages;

  Counter& prompt = counter("weft_prompt_tokens_total", "Prompt tokens, cached or computed.");
  Counter& cached = counter("weft_cached_tokens_total", "Prompt tokens found in the cache.");
  Counter& generated = counter("weft_generated_tokens_total", "Tokens of replies.");
  Counter& drafted = counter("weft_drafted_tokens_total", "Tokens guessed ahead.");
  Counter& accepted = counter("weft_accepted_tokens_total", "Guessed tokens that were right.");
  Counter& steps = counter("weft_steps_total", "Passes through the model.");
  Counter& replayed = counter("weft_graph_steps_total", "Steps replayed from a graph.");
  prometheus::Family<Counter>& eager =
      counters("weft_eager_steps_total", "The other steps, by why they were not.");
  std::vector<Counter*> eager_by_reason;
  Counter& padded = counter("weft_padded_rows_total", "Rows added so that a step fits a graph.");
  Counter& overlapped =
      counter("weft_overlapped_steps_total", "Steps queued while the one before them ran.");
  Counter& preemptions = counter("weft_preemptions_total", "Replies paused to make room.");
  prometheus::Family<Counter>& replies =
      counters("weft_replies_total", "Replies, by how they ended.");
  prometheus::Family<Counter>& responses =
      counters("weft_http_responses_total", "Responses, by status.");

  Histogram& first_token =
      seconds("weft_time_to_first_token_seconds", "From arrival to a reply's first token.");
  Histogram& inter_token = seconds("weft_inter_token_seconds", "For each later token.");
  Histogram& request = seconds("weft_request_seconds", "From arrival to a reply's end.");
  Histogram& step = seconds("weft_step_seconds", "For a step.");
};

Metrics::Metrics(const ModelPlan& plan) : impl_(std::make_unique<Impl>()) {
  impl_->cache_capacity.Set(static_cast<double>(plan.cache_bytes));
  for (int group = 0; group < plan.layout.group_count(); ++group) {
    const auto pages = [&](const char* state) {
      return &impl_->pages.Add({{"group", std::to_string(group)},
                                {"kind", kind_label(plan.layout.groups()[group])},
                                {"state", state}});
    };
    impl_->group_pages.push_back({pages("pinned"), pages("cached")});
  }
  for (const FinishReason finish :
       {FinishReason::Stop, FinishReason::Length, FinishReason::Cancelled, FinishReason::Failed}) {
    impl_->replies.Add({{"finish", finish_label(finish)}});
  }
  for (const char* reason : kEagerReasonNames) {
    impl_->eager_by_reason.push_back(&impl_->eager.Add({{"reason", reason}}));
  }
}

Metrics::~Metrics() = default;

void Metrics::count_step(double seconds, const StepCounts& totals) {
  impl_->steps.Increment();
  impl_->step.Observe(seconds);
  raise_to(impl_->replayed, totals.replayed);
  for (size_t i = 0; i < totals.eager.size(); ++i) {
    raise_to(*impl_->eager_by_reason[i], totals.eager[i]);
  }
  raise_to(impl_->padded, totals.padded_rows);
  raise_to(impl_->overlapped, totals.overlapped);
}

void Metrics::count_output(const Output& output, ReplyRecord& record) {
  const double now = record.since_arrival.seconds();
  const auto tokens = static_cast<double>(output.tokens.size());
  const bool is_whole =
      output.finish == FinishReason::Stop || output.finish == FinishReason::Length;
  if (record.last_token_seconds) {
    // Accepted drafts come together, and share their step's time.
    for (size_t i = 0; i < output.tokens.size(); ++i) {
      impl_->inter_token.Observe((now - *record.last_token_seconds) / tokens);
    }
  } else if (tokens > 0 || is_whole) {
    impl_->first_token.Observe(now);
    // The other replies to a prompt share the first one's work.
    if (output.index == 0) {
      impl_->prompt.Increment(output.prompt_tokens);
      impl_->cached.Increment(output.cached_tokens);
    }
  }
  if (tokens > 0) record.last_token_seconds = now;
  impl_->generated.Increment(tokens);
  impl_->drafted.Increment(output.drafted_tokens - record.drafted_tokens);
  impl_->accepted.Increment(output.accepted_tokens - record.accepted_tokens);
  record.drafted_tokens = output.drafted_tokens;
  record.accepted_tokens = output.accepted_tokens;

  if (is_whole) impl_->request.Observe(now);
  if (output.finish == FinishReason::None) return;
  impl_->replies.Add({{"finish", finish_label(output.finish)}}).Increment();
}

void Metrics::count_response(int status) {
  impl_->responses.Add({{"status", std::to_string(status)}}).Increment();
}

void Metrics::set_load(int running, int64_t preemptions, const KvCache& cache) {
  const CacheLayout& layout = cache.layout();
  const SlotPool& pool = cache.pool();
  for (int group = 0; group < layout.group_count(); ++group) {
    const auto layers = static_cast<double>(layout.groups()[group].layers.size());
    impl_->group_pages[group].pinned->Set(pool.pinned()[group] * layers);
    impl_->group_pages[group].cached->Set((pool.used()[group] - pool.pinned()[group]) * layers);
  }
  impl_->cache_bytes.Set(static_cast<double>(layout.bytes_for(pool.used())));
  impl_->usage.Set(static_cast<double>(layout.bytes_for(pool.pinned())) /
                   impl_->cache_capacity.Value());
  raise_to(impl_->preemptions, preemptions);
  impl_->running.Set(running);
}

std::string Metrics::text(int in_flight) {
  impl_->in_flight.Set(in_flight);
  impl_->waiting.Set(std::max(0.0, in_flight - impl_->running.Value()));
  return prometheus::TextSerializer().Serialize(impl_->registry.Collect());
}

}  // namespace weft
