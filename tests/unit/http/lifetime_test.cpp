#include <csignal>
#include <fstream>

#include "rig.h"
#include "support/expect_error.h"

namespace weft::http {
namespace {

using testing::EndsWith;

TEST(Leaving, IsSeenWhileNothingIsBeingSent) {
  Rig rig;
  // Pipelined bytes, however many, must not hide it.
  for (const size_t extra_bytes : {0, 10, 1 << 20}) {
    for (const bool streamed : {false, true}) {
      RawClient client = rig.client(get("/held") + std::string(extra_bytes, 'x'));
      const auto exchange = rig.next_exchange();
      const Departure departure(*exchange);
      if (streamed) exchange->begin_stream({}, "");
      rig.settle();
      EXPECT_FALSE(departure.has_happened());
      client.close();
      EXPECT_TRUE(departure.happens());
      EXPECT_TRUE(Departure(*exchange).happens()) << "for a callback that came late";
    }
  }
}

TEST(Leaving, AfterTheAnswerIsNotReportedAndTheCallbackIsLetGo) {
  Rig rig;
  RawClient client = rig.client(get("/held", "Connection: close\r\n"));
  auto exchange = rig.next_exchange();
  const std::weak_ptr<Exchange> watched = exchange;
  exchange->on_leave([exchange] { ADD_FAILURE() << "the answer was whole"; });
  std::exchange(exchange, nullptr)->respond({});
  client.read_to_end();
  rig.settle();
  EXPECT_TRUE(watched.expired());
}

TEST(Faults, AHandlerThatThrowsOrForgetsARequestFailsThatRequestAlone) {
  Rig rig;
  EXPECT_THAT(rig.client(get("/throw")).read_to_end(), is_response(500));
  EXPECT_THAT(rig.client(get("/throw-early")).read_to_end(), is_response(500));
  EXPECT_EQ(rig.client(get("/throw-a-number")).read_to_end(), "");

  RawClient late = rig.client(get("/throw-late"));
  rig.next_exchange()->respond({});
  EXPECT_EQ(late.read_to_end(), "");

  RawClient forgotten = rig.client(get("/held"));
  rig.next_exchange();
  EXPECT_THAT(forgotten.read_to_end(), is_response(500));

  RawClient cut = rig.client(get("/stream"));
  auto exchange = rig.next_exchange();
  exchange->begin_stream({}, "");
  cut.read_head();
  exchange.reset();
  EXPECT_EQ(cut.read_to_end(), "");

  rig.server().post([] { throw Error("thrown on purpose"); });
  EXPECT_THAT(rig.client(get("/echo")).read_response(), is_response(200));
}

TEST(Drain, ClosesIdleConnectionsAndLetsRequestsEnd) {
  Rig rig;
  RawClient idle = rig.client(get("/echo"));
  idle.read_response();
  RawClient uploading = rig.client(post_head("/echo", "Content-Length: 4\r\n") + "ha");
  RawClient streaming = rig.client(get("/stream"));
  const auto exchange = rig.next_exchange();
  exchange->begin_stream({}, "");
  streaming.read_head();

  rig.server().drain(1000);
  EXPECT_EQ(idle.read_to_end(), "");
  EXPECT_FALSE(RawClient().connect(rig.server().port()));
  uploading.send("lf");
  EXPECT_THAT(uploading.read_to_end(), is_response(200, "Connection: close", "half"));
  exchange->end_stream("end");
  EXPECT_THAT(streaming.read_to_end(), EndsWith("end\r\n0\r\n\r\n"));
  EXPECT_TRUE(rig.ends());
}

TEST(Drain, CanBeShortenedAndThenDropsWhatIsLeft) {
  std::shared_ptr<Exchange> exchange;
  {
    Rig rig;
    RawClient client = rig.client(get("/held"));
    exchange = rig.next_exchange();
    const Departure departure(*exchange);
    rig.server().drain(1e30);
    rig.settle();
    EXPECT_FALSE(departure.has_happened());
    std::raise(SIGTERM);
    ASSERT_TRUE(rig.ends());
    EXPECT_TRUE(departure.has_happened());
    EXPECT_EQ(client.read_to_end(), "");
  }
  exchange->on_leave([] { ADD_FAILURE() << "there is no server's thread to call this"; });
  exchange->respond({});
}

TEST(Address, IsTakenAtOnceButAnswersOnlyWhenTheServerRuns) {
  const Server server({.host = "localhost", .port = 0});
  EXPECT_EQ(server.url(), "http://127.0.0.1:" + std::to_string(server.port()));
  EXPECT_TRUE(server.is_loopback());
  EXPECT_FALSE(RawClient().connect(server.port()));
  EXPECT_FALSE(Server({.host = "0.0.0.0", .port = 0}).is_loopback());
}

TEST(Address, MayBeIpv6) {
  if (!std::ifstream("/proc/net/if_inet6").ignore().good()) GTEST_SKIP() << "IPv6 is off here";
  Rig rig({.host = "[::1]"});
  EXPECT_EQ(rig.server().url(), "http://[::1]:" + std::to_string(rig.server().port()));
  RawClient client(AF_INET6);
  ASSERT_TRUE(client.connect(rig.server().port()));
  client.send(get("/echo"));
  EXPECT_THAT(client.read_response(), is_response(200));
}

TEST(Address, ErrorsNameTheCause) {
  Rig rig;
  const auto opening = [](const ServerOptions& options) { return [=] { Server{options}; }; };
  const int port = rig.server().port();
  EXPECT_THAT(opening({.port = port}), fails_with(std::to_string(port), "already in use"));
  EXPECT_THAT(opening({.port = 65536}), fails_with("port is 65536"));
  EXPECT_THAT(opening({.host = ""}), fails_with("host is empty"));
  // With an empty label it is no name, so no name server is asked.
  EXPECT_THAT(opening({.host = "127..1"}), fails_with("'127..1'"));
  EXPECT_THAT(opening({.idle_seconds = 0}), fails_with("idle_seconds is 0"));
}

}  // namespace
}  // namespace weft::http
