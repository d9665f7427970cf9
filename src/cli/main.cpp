#include <CLI/CLI.hpp>
#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "engine_flags.h"
#include "grammar/grammar_compiler.h"
#include "server/serve.h"
#include "terminal.h"

// The command line's grammar. It is all here because CLI11 is slow to compile.
namespace weft::cli {
namespace {

constexpr int kUsageStatus = 2;

struct Arguments {
  Config config;
  EngineFlags flags;
  RunOptions run;
  GenerateOptions generate;
  ServeOptions serve;
  TokenizeOptions tokenize;
  PerplexityOptions perplexity;
  BenchOptions bench;
  int status = 0;

  Config resolved() const { return resolve(config, flags); }
};

// Strict, where CLI11 would read "010" as octal and "" as zero.
template <class T>
T parse_number(const std::string& flag, std::string_view text) {
  T value{};
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end()) return value;
  const char* kind = std::is_floating_point_v<T> ? "a number"
                     : std::is_signed_v<T>       ? "a whole number of up to nine digits"
                                                 : "a whole number, not negative";
  throw CLI::ValidationError(flag, fmt::format("'{}' is not {}", text, kind));
}

std::vector<int> parse_numbers(const std::string& flag, std::string_view text) {
  std::vector<int> numbers;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    numbers.push_back(parse_number<int>(flag, text.substr(start, end - start)));
    start = end + (text.substr(end).starts_with(", ") ? 2 : 1);
  }
  return numbers;
}

uint64_t parse_size(const std::string& flag, std::string_view text) {
  if (const std::optional<uint64_t> bytes = parse_bytes(text)) return *bytes;
  throw CLI::ValidationError(flag, fmt::format("'{}' is not a size such as 512M or 10G", text));
}

Speculation parse_speculation(const std::string& flag, std::string_view text) {
  if (text == "off") return Speculation::Off;
  if (text == "ngram") return Speculation::NGram;
  throw CLI::ValidationError(flag, fmt::format("'{}' is not off or ngram", text));
}

template <class Target, class T>
CLI::Option* add_parsed(CLI::App& app, const std::string& flag, Target& target,
                        T (*parse)(const std::string&, std::string_view), const char* name,
                        const std::string& help) {
  const auto set = [&target, flag, parse](const std::string& text) { target = parse(flag, text); };
  return app.add_option_function<std::string>(flag, set, help)->type_name(name);
}

template <class T>
T unwrapped(const std::optional<T>&);
template <class T>
T unwrapped(const T&);

// For a number or a string, optional or not.
template <class Target>
CLI::Option* add_value(CLI::App& app, const std::string& flag, Target& target, const char* name,
                       const std::string& help) {
  const auto set = [&target, flag](const std::string& text) {
    using T = decltype(unwrapped(target));
    if constexpr (std::is_arithmetic_v<T>) {
      target = parse_number<T>(flag, text);
    } else {
      target = text;
    }
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name(name);
}

void add_repeated(CLI::App& app, const std::string& flag, const char* name, const std::string& help,
                  const std::function<void(std::string)>& add) {
  app.add_option(flag, help)->type_name(name)->expected(1)->take_all()->each(add);
}

CLI::App& add_command(CLI::App& app, const char* name, const char* summary, const char* examples,
                      Config& config, bool needs_model = true) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.footer(std::string("Examples:\n") + examples);
  add_value(command, "MODEL", config.model, "",
            "A Hugging Face name, a folder, a .gguf file, or owner/name:Q4_K_M")
      ->required(needs_model);
  return command;
}

void add_input(CLI::App& app, TextInput& input) {
  add_value(app, "-p,--prompt", input.text, "TEXT", "The text")
      ->excludes(
          add_value(app, "-f,--file", input.file, "FILE", "Read it from a file; - is stdin"));
}

void add_engine_options(CLI::App& app, EngineFlags& flags) {
  app.option_defaults()->group("Engine");
  add_value(app, "--config,--extra_llm_api_options", flags.config_file, "FILE",
            "Settings in YAML; flags override them");
  add_value(app, "-t,--threads", flags.threads, "N", "Default: one for each usable core");
  add_value(app, "--backend", flags.backend, "B",
            "auto (a GPU if there is one), cpu, cuda, hip, sycl or opencl");
  add_value(app, "--device", flags.device, "N", "For opencl: one that `weft info` lists");
  add_value(app, "--gpu-layers", flags.gpu_layers, "N", "Layers on the GPU. Default: all that fit");
  add_value(app, "--gpu-expert-layers", flags.gpu_expert_layers, "N",
            "Layers whose experts are too; 0 keeps all on the CPU");
  add_value(app, "--dtype", flags.dtype, "TYPE", "auto, or float32 for f32 activations and cache");
  add_value(app, "--quantize", flags.quantize, "TYPE", "Quantise at load: q8_0, q4_0 or q4_k");
  app.add_flag("--no-repack", flags.no_repack, "Run from the mapped file; slower");
  add_value(app, "--max-seq-len", flags.max_seq_len, "N", "The context. Default: the model's");
  add_value(app, "--max-num-tokens", flags.max_num_tokens, "N",
            "Tokens in a step. Default: 512; more on a GPU");
  add_value(app, "--kv-cache-dtype", flags.kv_cache_dtype, "TYPE",
            "auto, or int8 for a smaller cache");
  add_parsed(app, "--max-attention-window", flags.max_attention_window, parse_numbers, "N,...",
             "Windows, repeated over the layers");
}

void add_batch_option(CLI::App& app, EngineFlags& flags) {
  add_value(app, "--max-batch-size", flags.max_batch_size, "N",
            "Requests that run together. Default: 64; more on a large GPU");
}

// For commands that answer requests.
void add_reuse_and_draft_options(CLI::App& app, EngineFlags& flags) {
  app.option_defaults()->group("Prefix reuse and drafts (they change the speed, never the text)");
  app.add_flag("--no-prefix-reuse", flags.no_prefix_reuse, "Compute every prompt from its start");
  add_value(app, "--disk-cache", flags.disk_cache, "DIR", "Keep computed prompts between runs");
  add_parsed(app, "--disk-cache-size", flags.disk_cache_size, parse_size, "SIZE",
             "Such as 512M. Default: 10G");
  CLI::Option* speculate =
      add_parsed(app, "--speculate", flags.speculate, parse_speculation, "KIND",
                 "off, or ngram (the default) to draft from earlier text");
  add_value(app, "--draft-model", flags.draft_model, "MODEL",
            "Draft with a smaller model of the same vocabulary")
      ->excludes(speculate);
  add_value(app, "--max-draft-len", flags.max_draft_len, "N", "Tokens in a draft. Default: 15");
}

void add_sampling_options(CLI::App& app, SamplingParams& sampling) {
  app.option_defaults()->group("Sampling (defaults come from the model)");
  add_value(app, "-n,--max-tokens", sampling.max_tokens, "N", "The longest reply");
  add_value(app, "--temperature", sampling.temperature, "T", "0 is greedy");
  add_value(app, "--top-k", sampling.top_k, "K", "Keep the K likeliest tokens; 0 keeps all");
  add_value(app, "--top-p", sampling.top_p, "P", "Keep the likeliest tokens that add up to P");
  add_value(app, "--min-p", sampling.min_p, "P",
            "Keep tokens at least P times as likely as the best");
  add_value(app, "--repetition-penalty", sampling.repetition_penalty, "X", "1 is none");
  add_value(app, "--presence-penalty", sampling.presence_penalty, "X", "0 is none");
  add_value(app, "--frequency-penalty", sampling.frequency_penalty, "X", "0 is none");
  add_value(app, "--seed", sampling.seed, "S", "The same seed gives the same reply");
  add_repeated(app, "--logit-bias", "ID=BIAS", "Add to a token's logit; -inf bans it. Repeatable",
               [&sampling](const std::string& text) {
                 const size_t equals = text.find('=');
                 if (equals == text.npos) throw CLI::ValidationError("write it as ID=BIAS");
                 sampling.logit_bias[parse_number<TokenId>("ID", text.substr(0, equals))] =
                     parse_number<float>("BIAS", text.substr(equals + 1));
               });
  add_repeated(app, "--stop", "TEXT", "End the reply before this text. Repeatable",
               [&sampling](const std::string& text) { sampling.stop.push_back(text); });
  app.add_flag("--ignore-eos", sampling.ignore_eos, "Go on past the model's end token");
  add_value(app, "--logprobs", sampling.logprobs, "N",
            "In JSON output: log probabilities, and the top N");
}

void add_run(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "run", "Chat with a model, or answer one prompt",
                  "  weft run HuggingFaceTB/SmolLM2-135M-Instruct\n"
                  "  weft run model.gguf -p 'Why is the sky blue?' --temperature 0.7 --seed 1\n"
                  "  cat story.txt | weft run ./my-model --raw -n 100",
                  args.config);
  add_input(command, args.run.input);
  add_value(command, "--system", args.run.system, "TEXT", "The system message")
      ->excludes(
          command.add_flag("--raw", args.run.raw, "Continue the text, with no chat template"));
  command.add_flag("--json", args.run.json, "Print each reply as one JSON object");
  add_sampling_options(command, args.run.sampling);
  add_engine_options(command, args.flags);
  add_reuse_and_draft_options(command, args.flags);
  command.callback([&args] {
    args.config.max_batch_size = 1;  // So that a GPU records and reserves for no more.
    args.status = run(args.resolved(), args.run);
  });
}

void add_generate(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "generate", "Answer a file of prompts, one JSON object a line",
                  "  weft generate model.gguf -i prompts.jsonl -o replies.jsonl\n"
                  "  weft generate ./my-model -n 200 --max-batch-size 16 < prompts.jsonl",
                  args.config);
  add_value(command, "-i,--input", args.generate.input, "FILE", "The prompts. Default: stdin");
  add_value(command, "-o,--output", args.generate.output, "FILE", "The replies. Default: stdout");
  add_sampling_options(command, args.generate.sampling);
  add_engine_options(command, args.flags);
  add_batch_option(command, args.flags);
  add_reuse_and_draft_options(command, args.flags);
  command.callback([&args] {
    args.config.scheduler.inter_token_ms = 0;  // Nobody watches the tokens come.
    args.status = generate(args.resolved(), args.generate);
  });
}

void add_server_limits(CLI::App& app, ServeOptions& options) {
  app.option_defaults()->group("Limits");
  add_value(app, "--max-queue", options.max_queue, "N", "Replies that may wait. Default: 512");
  add_value(app, "--max-connections", options.http.max_connections, "N", "Default: 1024");
  add_parsed(app, "--max-body-bytes", options.http.max_body_bytes, parse_size, "SIZE",
             "Default: 16M");
  add_value(app, "--idle-seconds", options.http.idle_seconds, "S",
            "Drop a client that sends or reads nothing. Default: 60");
  add_value(app, "--keep-alive-seconds", options.http.keep_alive_seconds, "S",
            "Between signs of life in a quiet stream. Default: 5");
  add_value(app, "--drain-seconds", options.drain_seconds, "S",
            "For requests to finish after SIGTERM. Default: 30");
}

void add_serve(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "serve", "Serve a model over OpenAI's and Anthropic's APIs",
                  "  weft serve HuggingFaceTB/SmolLM2-135M-Instruct\n"
                  "  weft serve model.gguf --host 0.0.0.0 --port 8080 --api-key KEY",
                  args.config);
  ServeOptions& options = args.serve;
  add_value(command, "--host", options.http.host, "ADDRESS", "Default: 127.0.0.1");
  add_value(command, "--port", options.http.port, "N", "Default: 8000; 0 takes any free one");
  add_value(command, "--api-key", options.api_key, "KEY",
            "That clients must send. Default: $WEFT_API_KEY");
  add_value(command, "--served-model-name", options.served_model_name, "NAME",
            "That requests must name. Default: any will do");
  add_value(command, "--chat-template", options.chat_template, "FILE",
            "A Jinja template, in place of the model's");
  add_repeated(
      command, "--allow-origin", "ORIGIN", "Let its web pages use the server; * is all. Repeatable",
      [&options](const std::string& origin) { options.allowed_origins.push_back(origin); });
  command.add_flag("--log-requests", options.log_requests, "Log each request, prompt and all");
  add_server_limits(command, options);
  add_engine_options(command, args.flags);
  add_batch_option(command, args.flags);
  add_reuse_and_draft_options(command, args.flags);
  command.callback([&args] {
    const char* key = std::getenv("WEFT_API_KEY");
    if (key && !args.serve.api_key) args.serve.api_key = key;
    serve(args.resolved(), args.serve);
  });
}

void add_pull(CLI::App& app, Arguments& args) {
  add_command(app, "pull", "Download or update a model, and print its path",
              "  weft pull HuggingFaceTB/SmolLM2-135M-Instruct\n"
              "  weft pull Qwen/Qwen3-4B-GGUF:Q4_K_M",
              args.config)
      .callback([&args] { pull(args.config); });
}

void add_tokenize(CLI::App& app, Arguments& args) {
  CLI::App& command = add_command(app, "tokenize", "Print the token ids of a text",
                                  "  weft tokenize model.gguf -p 'Hello, world'\n"
                                  "  weft tokenize ./my-model --json < notes.txt",
                                  args.config);
  add_input(command, args.tokenize.input);
  command.add_flag("--no-special", args.tokenize.no_special, "Add no BOS or EOS");
  command.add_flag("--json", args.tokenize.json, "Print JSON");
  command.callback([&args] { tokenize(args.config, args.tokenize); });
}

void add_perplexity(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "perplexity", "Score a text, as llama-perplexity does",
                  "  weft perplexity model.gguf -f wiki.test.raw\n"
                  "  weft perplexity ./my-model -f book.txt --quantize q4_k --chunks 20",
                  args.config);
  add_input(command, args.perplexity.input);
  add_value(command, "-c,--context", args.perplexity.context, "N",
            "Tokens in a chunk. Default: 512");
  add_value(command, "--chunks", args.perplexity.chunks, "N", "Score only the first N");
  command.add_flag("--json", args.perplexity.json, "Print JSON");
  add_engine_options(command, args.flags);
  command.callback([&args] { perplexity(args.resolved(), args.perplexity); });
}

void add_info(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "info", "Show the device, the settings, and what a model needs",
                  "  weft info\n"
                  "  weft info ./my-model --quantize q4_0 --max-seq-len 4096\n"
                  "  weft info ./my-model --config settings.yaml",
                  args.config, false);
  add_engine_options(command, args.flags);
  add_batch_option(command, args.flags);
  add_reuse_and_draft_options(command, args.flags);
  command.callback([&args] { info(args.resolved()); });
}

void add_bench(CLI::App& app, Arguments& args) {
  CLI::App& command =
      add_command(app, "bench", "Measure prefill and decode speed",
                  "  weft bench model.gguf --prompt 512 --generate 128\n"
                  "  weft bench model.gguf --prompt 64 --generate 32 --streams 16 --json\n"
                  "  weft bench --attention --backend opencl --prompt 8192",
                  args.config, false);
  BenchOptions& options = args.bench;
  add_value(command, "-p,--prompt", options.prompt, "P", "Tokens to prefill. Default: 512");
  add_value(command, "-n,--generate", options.generate, "G", "Tokens to decode. Default: 128");
  add_value(command, "-d,--depth", options.depth, "D", "Tokens already in the cache");
  add_value(command, "--streams", options.streams, "S", "Sequences at once; rates are summed");
  add_value(command, "-r,--repetitions", options.repetitions, "N", "Default: 5");
  command.add_flag("--profile", options.profile,
                   "Also time each operation, beside this CPU's ceilings");
  CLI::Option* attention = command.add_flag(
      "--attention", options.attention, "With no model: attention's TFLOP/s for each head size");
  for (const char* other : {"MODEL", "--generate", "--depth", "--streams", "--profile"}) {
    attention->excludes(other);
  }
  command.add_flag("--json", options.json, "Print JSON");
  add_engine_options(command, args.flags);
  command.callback([&args] {
    if (args.bench.attention) return bench_attention(args.resolved(), args.bench);
    if (args.config.model.empty()) throw CLI::RequiredError("MODEL");
    bench(args.resolved(), args.bench);
  });
}

int report(const char* message, int status) {
  progress_bar().abandon();
  std::fprintf(stderr, "weft: error: %s\n", message);
  return status;
}

int parse_and_run(int argc, char** argv) {
  log::show_info();
  Arguments args;
  args.config.on_download = [](std::string_view file, uint64_t done, uint64_t total) {
    progress_bar().show(file, total > 0 ? std::min(1.0, 1.0 * done / total) : 1,
                        "of " + format_bytes(total));
  };
  CLI::App app("Weft runs large language models.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  for (const auto add : {add_run, add_serve, add_generate, add_pull, add_tokenize, add_perplexity,
                         add_info, add_bench}) {
    add(app, args);
  }
  app.footer("Examples:\n  weft run HuggingFaceTB/SmolLM2-135M-Instruct\n  weft run --help");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return report(fmt::format("{}; see --help", error.what()).c_str(), kUsageStatus);
  }
  if (!app.get_subcommands().empty()) return args.status;
  std::fputs(app.help().c_str(), stderr);
  return kUsageStatus;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  weft::act_as_grammar_helper_if_asked(argc, argv);
  try {
    return weft::cli::parse_and_run(argc, argv);
  } catch (const std::bad_alloc&) {
    return weft::cli::report("out of memory; use a smaller model or lower --max-seq-len", 1);
  } catch (const std::exception& error) {
    return weft::cli::report(error.what(), 1);
  }
}
