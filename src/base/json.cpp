#include "base/json.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.h"
#include "base/files.h"

namespace weft {
namespace {

constexpr size_t kMaxDepth = 128;

// The library's own builder searches an ordered object for each new key, which is quadratic: a
// model's index has tens of thousands.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(std::string_view origin) : origin_(origin) { open_.emplace_back(); }

  Json take() { return std::move(open_[0].values[0]); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_array(size_t) override { return open(); }
  bool start_object(size_t) override { return open(); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() override { return close(std::move(open_.back().values)); }

  // A repeated key keeps its first place and its last value, as in Python.
  bool end_object() override {
    auto& [keys, values] = open_.back();
    Json::object_t object;
    object.reserve(keys.size());
    std::unordered_map<std::string_view, size_t> places;
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto [place, is_new] = places.try_emplace(keys[i], object.size());
      if (is_new) object.emplace_back(keys[i], nullptr);
      object.data()[place->second].second = std::move(values[i]);
    }
    return close(std::move(object));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view reason = error.what();  // "[json.exception.kind.id] reason"
    fail("{} is not valid JSON: {:.200}", origin_, reason.substr(reason.find("] ") + 2));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kMaxDepth) fail("{} nests more than {} levels deep", origin_, kMaxDepth);
    open_.emplace_back();
    return true;
  }

  bool close(Json container) {
    open_.pop_back();
    return add(std::move(container));
  }

  std::string_view origin_;
  std::vector<Container> open_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  Builder builder(origin);
  Json::sax_parse(text, &builder);
  return builder.take();
}

Json read_json_object(const std::filesystem::path& path) {
  Json json = parse_json(read_text_file(path), path.string());
  if (!json.is_object()) {
    fail("{} must hold a JSON object, not {}", path.string(), json.type_name());
  }
  return json;
}

std::string quote_json(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weft
