#include "formats/hub/settings.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"

namespace weft::hub {
namespace {

namespace fs = std::filesystem;

// The value of the first of these variables that is set.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value && *value) return value;
  }
  return "";
}

// Service files and .env files leave a tilde unexpanded.
fs::path path_variable(std::initializer_list<const char*> names) {
  std::string value = variable(names);
  if (value == "~" || value.starts_with("~/")) return variable({"HOME"}) + value.substr(1);
  return value;
}

fs::path hub_home() {
  if (fs::path home = path_variable({"HF_HOME"}); !home.empty()) return home;
  const fs::path cache = user_cache_folder();
  return cache.empty() ? cache : cache / "huggingface";
}

bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  const auto equals = [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; };
  return equals("1") || equals("on") || equals("yes") || equals("true");
}

std::string read_token() {
  std::string source = "HF_TOKEN";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) {
    fs::path file = path_variable({"HF_TOKEN_PATH"});
    if (file.empty() && !hub_home().empty()) file = hub_home() / "token";
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) return "";
    source = file;
    token = read_text_file(file);
  }
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail("the token in {} holds a space or an unprintable character; copy it again", source);
  }
  return token;
}

}  // namespace

fs::path cache_folder() {
  if (fs::path cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}); !cache.empty()) {
    return cache;
  }
  if (hub_home().empty()) fail("HOME is not set; set HF_HOME to a folder for downloaded models");
  return hub_home() / "hub";
}

bool is_offline() { return is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

NetworkSettings network_settings() {
  NetworkSettings settings{.endpoint = variable({"HF_ENDPOINT"}),
                           .token = read_token(),
                           .ca_bundle = variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE"})};
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  if (!settings.endpoint.starts_with("https://") && !settings.endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT is '{}'; it must start with https:// or http://", settings.endpoint);
  }
  if (const std::string text = variable({"HF_HUB_DOWNLOAD_TIMEOUT"}); !text.empty()) {
    int seconds = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, seconds).ptr != end || seconds <= 0) {
      fail("HF_HUB_DOWNLOAD_TIMEOUT is '{}'; it must be a whole number of seconds", text);
    }
    settings.stall_limit = std::chrono::seconds(seconds);
  }
  return settings;
}

}  // namespace weft::hub
