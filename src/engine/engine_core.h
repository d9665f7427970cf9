#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/reply.h"
#include "engine/step_loop.h"

namespace weft {

// The replies to one Job, checked and ready to run.
using PreparedJob = std::vector<std::unique_ptr<Reply>>;

// A loaded model and its running replies: what lies behind Engine and the server.
class EngineCore {
 public:
  // `chat_template` is a file to use in place of the model's own, or empty. A `backend` takes the
  // place of the one that `config` names.
  explicit EngineCore(const Config& config, const std::filesystem::path& chat_template = {},
                      std::unique_ptr<Backend> backend = {});
  ~EngineCore();

  // Any thread may call these, at any time.
  const ModelText& text() const { return text_; }
  const LoadPlan& plan() const { return plan_; }
  PreparedJob prepare(const Job& job) const;

  // The rest is for one thread at a time.
  RequestId submit(PreparedJob replies);
  // An update for each reply that advanced.
  std::vector<ReplyUpdate> step();
  // The last update of each of the request's unfinished replies.
  std::vector<ReplyUpdate> cancel(RequestId id);

  bool idle() const { return replies_.empty(); }
  const Scheduler& scheduler() { return loop_.scheduler(); }
  const KvCache& cache() { return runner_.cache(); }
  const StepCounts& step_counts() const { return runner_.counts(); }

 private:
  LoadPlan checked_plan(const Config& config) const;
  std::unique_ptr<Drafter> make_drafter(const SpeculativeConfig& config);
  // Removes the reply if it has ended.
  ReplyUpdate send(Reply& reply);

  ModelSet models_;
  ModelText text_;
  LoadPlan plan_;
  Runner runner_;
  std::optional<Runner> draft_runner_;
  std::unique_ptr<Drafter> drafter_;
  StepLoop loop_;
  std::map<std::pair<RequestId, int>, std::unique_ptr<Reply>> replies_;  // By request and index.
  uint64_t submitted_ = 0;
  uint64_t steps_ = 0;
  double step_seconds_ = 0;
  double model_seconds_ = 0;
};

}  // namespace weft
