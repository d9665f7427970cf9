#pragma once

#include <chrono>
#include <filesystem>
#include <string>

// What the environment says about the hub, read as huggingface_hub reads it. An empty variable
// counts as unset.
namespace weft::hub {

std::filesystem::path cache_folder();
bool is_offline();

struct NetworkSettings {
  std::string endpoint;   // With no slash at its end.
  std::string token;      // Safe to put in a header. Empty if there is none.
  std::string ca_bundle;  // Empty for the system's.
  std::chrono::seconds stall_limit{30};
};

NetworkSettings network_settings();

}  // namespace weft::hub
