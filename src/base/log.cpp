#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

namespace weft::log {
namespace {

// Our own logger, so that a program that links libweft keeps spdlog's default one to itself.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("weft", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("weft: %v");
    const char* level = std::getenv("WEFT_LOG");
    made.set_level(level ? spdlog::level::from_str(level) : spdlog::level::warn);
    return made;
  }();
  return instance;
}

}  // namespace

void show_info() {
  if (!std::getenv("WEFT_LOG")) logger().set_level(spdlog::level::info);
}

void debug(std::string_view message) { logger().debug("{}", message); }
void info(std::string_view message) { logger().info("{}", message); }
void warn(std::string_view message) { logger().warn("warning: {}", message); }

}  // namespace weft::log
