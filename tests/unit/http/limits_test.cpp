#include "rig.h"

namespace weft::http {
namespace {

const std::string kMegabyte(size_t{1} << 20, 'x');
const std::string kChunked = "Transfer-Encoding: chunked\r\n";

TEST(Limits, ABodyMayReachItsLimitButNotPassIt) {
  Rig rig({.max_body_bytes = 4});
  EXPECT_THAT(rig.client(post("/echo", "1234")).read_response(), is_response(200, "1234"));
  EXPECT_THAT(rig.client(post("/echo", "12345")).read_to_end(),
              is_response(413, "/echo", "4 bytes"));
  EXPECT_THAT(rig.client(post_head("/echo", kChunked) + "3\r\n123\r\n2\r\n45\r\n").read_to_end(),
              is_response(413));
}

TEST(Limits, AClientThatSendsAllBeforeItReadsStillGetsItsRefusal) {
  Rig rig({.max_body_bytes = 4});
  RawClient client = rig.client(post_head("/echo", "Content-Length: 33554432\r\n"));
  for (int i = 0; i < 32; ++i) client.send(kMegabyte);
  EXPECT_THAT(client.read_to_end(), is_response(413));
}

TEST(Limits, HeadersAndChunkHeadersCannotGoOnForever) {
  Rig rig;
  std::string many;
  for (int i = 0; i < 20000; ++i) many += "A: b\r\n";
  for (const std::string& request :
       {get("/echo", many), get("/" + std::string(65536, 'x')), "GET /" + kMegabyte,
        post_head("/echo", kChunked) + "1;" + kMegabyte,
        post_head("/echo", kChunked) + "0\r\n" + many}) {
    EXPECT_THAT(rig.client(request).read_to_end(), is_response(400, "over 65536 bytes"));
  }
}

TEST(Limits, BodiesCountTogetherUntilTheyAreTakenOrLetGo) {
  Rig rig({.max_buffered_bytes = 10});
  const auto another = [&] { return rig.client(post("/echo", "123456")).read_response(); };

  RawClient client = rig.client(post("/held", "123456"));
  auto exchange = rig.next_exchange();
  EXPECT_THAT(another(), is_response(429, "10 bytes"));
  exchange->take_body();
  EXPECT_THAT(another(), is_response(200));

  exchange->respond({});
  client.send(post("/held", "123456"));
  rig.next_exchange()->respond({});
  EXPECT_THAT(another(), is_response(200));
}

TEST(Limits, AConnectionPastTheLimitIsToldSoAndItsPlaceComesFreeAgain) {
  Rig rig({.max_connections = 1});
  RawClient first = rig.client(get("/held"));
  const auto exchange = rig.next_exchange();
  EXPECT_THAT(rig.client(post("/echo", "hi")).read_to_end(),
              is_response(429, "/echo", "limit of 1"));
  first.close();
  ASSERT_TRUE(Departure(*exchange).happens());
  EXPECT_THAT(rig.client(get("/echo")).read_response(), is_response(200));
}

TEST(Limits, IdleTimeEndsSilentAndUnfinishedRequestsButNotOneThatIsBeingAnswered) {
  Rig rig({.idle_seconds = 0.5});
  RawClient waiting = rig.client(get("/held"));
  const auto exchange = rig.next_exchange();
  RawClient silent = rig.client();
  RawClient unfinished = rig.client(post_head("/echo", "Content-Length: 9\r\n") + "half");
  RawClient served = rig.client(get("/echo"));
  served.read_response();

  EXPECT_EQ(silent.read_to_end(), "");
  EXPECT_EQ(served.read_to_end(), "");
  EXPECT_THAT(unfinished.read_to_end(), is_response(400, "/echo", "within 0.5 seconds"));
  exchange->respond({});
  EXPECT_THAT(waiting.read_response(), is_response(200));
}

TEST(Limits, AReaderThatLagsHoldsNobodyUpAndIsDroppedPastItsBound) {
  Rig rig({.max_unread_bytes = 2 * kMegabyte.size()});
  const RawClient slow = rig.client(get("/stream"));
  const auto exchange = rig.next_exchange();
  const Departure departure(*exchange);
  exchange->begin_stream({}, "");
  int megabytes = 0;
  for (; megabytes < 200 && !departure.has_happened(); ++megabytes) {
    exchange->write(kMegabyte);
    ASSERT_THAT(rig.client(get("/echo")).read_response(), is_response(200));
  }
  EXPECT_TRUE(departure.has_happened());
  EXPECT_GT(megabytes, 2);
}

TEST(Limits, AReaderThatHasStoppedIsDroppedAfterTheIdleTime) {
  Rig rig({.idle_seconds = 0.5});
  const RawClient stopped = rig.client(get("/stream"));
  const auto exchange = rig.next_exchange();
  exchange->begin_stream({.body = std::string(32 * kMegabyte.size(), 'x')}, "ping");
  EXPECT_TRUE(Departure(*exchange).happens());
}

TEST(Limits, AnAnswerLargerThanTheLagBoundArrivesWhole) {
  Rig rig({.max_unread_bytes = 100});
  std::string body;
  for (int i = 0; body.size() < 8 * kMegabyte.size(); ++i) body += std::to_string(i);
  EXPECT_TRUE(rig.client(post("/echo", body)).read_response().ends_with("\r\n\r\n" + body));
}

}  // namespace
}  // namespace weft::http
