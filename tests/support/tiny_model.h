#pragma once

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "support/random.h"
#include "support/temp_folder.h"

namespace weft {

// The members of a JSON object, each as JSON text.
using JsonFields = std::map<std::string, std::string>;

inline std::string to_json(const JsonFields& fields) {
  std::string json;
  for (const auto& [key, value] : fields) {
    json += fmt::format(R"({}"{}":{})", json.empty() ? "" : ",", key, value);
  }
  return "{" + json + "}";
}

// A seeded two-layer Llama as a Hugging Face folder, with a byte-level tokenizer in which byte B is
// token B, and a ChatML template. Change its members, then write it.
class TinyModel {
 public:
  static constexpr int kImStart = 256;
  static constexpr int kImEnd = 257;
  static constexpr int kVocabulary = 259;  // One more than the tokenizer has, as is common.
  static constexpr int kContext = 600;
  static constexpr int kInner = 96;
  static constexpr int kQWidth = 64;  // Four heads of 16.
  static constexpr int kKvWidth = 32;

  struct Tensor {
    std::vector<int> shape;
    std::vector<float> values;
  };

  explicit TinyModel(int hidden = 64) {
    config = {{"model_type", R"("llama")"},
              {"vocab_size", std::to_string(kVocabulary)},
              {"hidden_size", std::to_string(hidden)},
              {"intermediate_size", std::to_string(kInner)},
              {"max_position_embeddings", std::to_string(kContext)},
              {"num_hidden_layers", "2"},
              {"num_attention_heads", "4"},
              {"num_key_value_heads", "2"},
              {"head_dim", "16"}};
    add_matrix("model.embed_tokens.weight", kVocabulary, hidden);
    add_vector("model.norm.weight", hidden);
    add_matrix("lm_head.weight", kVocabulary, hidden);
    for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
      add_vector(layer + "input_layernorm.weight", hidden);
      add_matrix(layer + "self_attn.q_proj.weight", kQWidth, hidden);
      add_matrix(layer + "self_attn.k_proj.weight", kKvWidth, hidden);
      add_matrix(layer + "self_attn.v_proj.weight", kKvWidth, hidden);
      add_matrix(layer + "self_attn.o_proj.weight", hidden, kQWidth);
      add_vector(layer + "post_attention_layernorm.weight", hidden);
      add_matrix(layer + "mlp.gate_proj.weight", kInner, hidden);
      add_matrix(layer + "mlp.up_proj.weight", kInner, hidden);
      add_matrix(layer + "mlp.down_proj.weight", hidden, kInner);
    }
    files["tokenizer.json"] = tokenizer();
    files["chat_template.jinja"] =
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
  }

  // Large enough for attention to be sharp, so that every token of the context matters.
  void add_matrix(const std::string& name, int rows, int columns) {
    const float limit = 3 / std::sqrt(static_cast<float>(columns));
    tensors[name] = {{rows, columns}, random_.floats(rows * columns, -limit, limit)};
  }

  void add_vector(const std::string& name, int size) {
    tensors[name] = {{size}, random_.floats(size, 0.5f, 1.5f)};
  }

  // Each call makes a new folder, since a model loaded from the last one still maps its files.
  std::string write() {
    const std::string name = std::to_string(written_++) + "/";
    for (const auto& [file, contents] : files) folder_.write(name + file, contents);
    folder_.write(name + "model.safetensors", safetensors());
    return folder_.write(name + "config.json", to_json(config)).parent_path();
  }

  JsonFields config;
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> files;

 private:
  // GPT-2's alphabet: printable bytes stand for themselves, and the rest for U+0100 onwards.
  static std::string tokenizer() {
    JsonFields vocabulary;
    int spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
      vocabulary[fmt::format("\\u{:04x}", printable ? byte : spare++)] = std::to_string(byte);
    }
    return to_json(
        {{"model",
          to_json({{"type", R"("BPE")"}, {"vocab", to_json(vocabulary)}, {"merges", "[]"}})},
         {"added_tokens", R"([{"id": 256, "content": "<|im_start|>", "special": true},
                              {"id": 257, "content": "<|im_end|>", "special": true}])"},
         {"pre_tokenizer", R"({"type": "ByteLevel"})"},
         {"decoder", R"({"type": "ByteLevel"})"}});
  }

  std::string safetensors() const {
    JsonFields entries;
    std::string data;
    for (const auto& [name, tensor] : tensors) {
      const size_t begin = data.size();
      data.append(reinterpret_cast<const char*>(tensor.values.data()), 4 * tensor.values.size());
      std::string shape;
      for (const int size : tensor.shape) shape += fmt::format(",{}", size);
      entries[name] = fmt::format(R"({{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})",
                                  shape.substr(1), begin, data.size());
    }
    const std::string header = to_json(entries);
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
  }

  Random random_{1};
  TempFolder folder_;
  int written_ = 0;
};

}  // namespace weft
