#include "server/serve.h"

#include "base/error.h"
#include "base/log.h"
#include "server/routes.h"

namespace weft {
namespace {

void check_serve_options(const ServeOptions& options) {
  constexpr double kDay = 24 * 60 * 60;
  in_range("--port", options.http.port, 0, 65535);
  in_range("--max-body-bytes", options.http.max_body_bytes, 1, options.http.max_buffered_bytes);
  in_range("--max-connections", options.http.max_connections, 1, 1'000'000);
  in_range("--max-queue", options.max_queue, 0, 1'000'000);
  in_range("--idle-seconds", options.http.idle_seconds, 0.01, kDay);
  in_range("--keep-alive-seconds", options.http.keep_alive_seconds, 0.01, kDay);
  in_range("--drain-seconds", options.drain_seconds, 0, kDay);
  if (options.served_model_name == "") fail("--served-model-name is empty; give a name");
}

}  // namespace

void serve(const Config& config, const ServeOptions& options) {
  // Whatever is wrong with the options shows before the model is loaded.
  check_serve_options(options);
  const KeyGuard key(options.api_key);
  http::Server server(options.http);
  const OriginGuard origins(options.allowed_origins, server.is_loopback());

  Service service(config, options, server);
  Routes routes(service, key, origins);
  if (!server.is_loopback() && !options.api_key) {
    log::warn("anyone who can reach this address may use the model; see --api-key");
  }
  bool is_draining = false;
  server.on_signal([&] {
    if (!is_draining) log::info("finishing the requests under way; signal again to stop at once");
    server.drain(std::exchange(is_draining, true) ? 0 : options.drain_seconds);
  });
  server.run(routes, [&] { log::info("listening on " + server.url()); });
  service.stop();
}

}  // namespace weft
