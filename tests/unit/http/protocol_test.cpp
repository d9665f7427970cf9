#include "http/request_reader.h"
#include "rig.h"

namespace weft::http {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

TEST(Protocol, AHandlerSeesThePathWithoutItsQueryAndHeaderNamesInLowerCase) {
  Rig rig;
  for (const char* target : {"/v1/messages?beta=true", "http://test:80/v1/messages?a=/b"}) {
    const RawClient client = rig.client(get(target, "X-Api-Key:  Mixed Case \r\n"));
    const RequestHead head = rig.next_exchange()->head();
    EXPECT_EQ(head.method, "GET");
    EXPECT_EQ(head.path, "/v1/messages");
    EXPECT_EQ(head.header("x-api-key"), "Mixed Case");
  }
}

TEST(Protocol, PipelinedRequestsAreAnsweredInOrderOnOneConnection) {
  Rig rig;
  RawClient client = rig.client(get("/slow") + post("/echo", "two") + "\r\n" + get("/secret") +
                                get("/echo", "Connection: close\r\n"));
  rig.next_exchange()->respond({.body = "one"});
  EXPECT_THAT(client.read_response(), is_response(200, "\r\n\r\none"));
  EXPECT_THAT(client.read_response(), is_response(200, "\r\n\r\ntwo"));
  EXPECT_THAT(client.read_response(), is_response(401));
  EXPECT_THAT(client.read_to_end(), is_response(200, "Connection: close"));
}

TEST(Protocol, AChunkedRequestIsReadWhereverItIsCutAndItsTrailersAreNotHeaders) {
  const ServerOptions options;
  const std::string request = post_head("/held", "Transfer-Encoding: chunked\r\n") +
                              "3\r\nabc\r\nA;x=y\r\n0123456789\r\n0\r\nOrigin: late\r\n\r\n";
  for (size_t first = 0; first < request.size(); ++first) {
    for (size_t second = first; second < request.size(); ++second) {
      SCOPED_TRACE(testing::Message() << "cut at " << first << " and " << second);
      RequestReader reader(options, std::make_shared<ByteCount>(0));
      std::string input;
      for (const std::string& part :
           {request.substr(0, first), request.substr(first, second - first),
            request.substr(second) + "next"}) {
        input += part;
        if (!reader.has_head()) {
          ASSERT_FALSE(reader.read(input));
        }
        ASSERT_FALSE(reader.read(input));
      }
      ASSERT_TRUE(reader.is_whole());
      ASSERT_EQ(reader.take_body().take(), "abc0123456789");
      ASSERT_EQ(reader.head().headers,
                (Headers{{"host", "test"}, {"transfer-encoding", "chunked"}}));
      ASSERT_EQ(input, "next");
    }
  }
}

TEST(Protocol, AStreamGoesOutInChunksAsItIsWrittenAndTheConnectionStaysOpen) {
  Rig rig;
  RawClient client = rig.client(get("/stream"));
  const auto exchange = rig.next_exchange();
  exchange->begin_stream({.content_type = "text/event-stream", .body = "first"}, "ping");
  EXPECT_THAT(client.read_head(), is_response(200, "Transfer-Encoding: chunked", "event-stream"));
  EXPECT_EQ(client.read_through("first\r\n"), "5\r\nfirst\r\n");
  exchange->write("");
  rig.settle();
  exchange->end_stream("0123456789ab");
  EXPECT_EQ(client.read_through("0\r\n\r\n"), "c\r\n0123456789ab\r\n0\r\n\r\n");

  exchange->write("too late");
  client.send(post("/echo", "again"));
  EXPECT_THAT(client.read_response(), is_response(200, "again"));
}

TEST(Protocol, AQuietStreamSendsKeepAlivesAndIsNeverIdle) {
  Rig rig({.idle_seconds = 0.5, .keep_alive_seconds = 0.1});
  RawClient client = rig.client(get("/stream"));
  const auto exchange = rig.next_exchange();
  exchange->begin_stream({}, "ping");
  client.read_head();
  for (int i = 0; i < 7; ++i) EXPECT_EQ(client.read_through("ping\r\n"), "4\r\nping\r\n");
}

TEST(Protocol, AStreamToAnHttp10ClientHasNoChunksAndEndsByClosing) {
  Rig rig;
  RawClient client = rig.client("GET /stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  const auto exchange = rig.next_exchange();
  exchange->begin_stream({.body = "a"}, "");
  exchange->end_stream("b");
  EXPECT_THAT(client.read_head(), Not(HasSubstr("chunked")));
  EXPECT_EQ(client.read_to_end(), "ab");
}

TEST(Protocol, HeadGetsTheLengthOfGetButNoBody) {
  Rig rig;
  RawClient client = rig.client("HEAD /page HTTP/1.1\r\nConnection: close\r\n\r\n");
  const auto exchange = rig.next_exchange();
  EXPECT_EQ(exchange->head().method, "GET");
  exchange->respond({.body = "12345"});
  EXPECT_THAT(client.read_to_end(), EndsWith("Content-Length: 5\r\n\r\n"));
}

TEST(Protocol, AClientThatExpectsContinueIsAskedOnlyForABodyThatIsWanted) {
  Rig rig({.max_body_bytes = 10});
  const std::string expect = "Expect: 100-Continue\r\nContent-Length: ";
  RawClient client = rig.client(post_head("/echo", expect + "4\r\n"));
  EXPECT_EQ(client.read_head(), "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("body");
  EXPECT_THAT(client.read_response(), is_response(200, "body"));

  EXPECT_THAT(rig.client(post_head("/secret", expect + "4\r\n")).read_to_end(), is_response(401));
  EXPECT_THAT(rig.client(post_head("/echo", expect + "11\r\n")).read_to_end(), is_response(413));
}

TEST(Protocol, TheBodyOfAScreenedRequestIsNeverTakenForARequest) {
  Rig rig;
  EXPECT_THAT(rig.client(post("/secret", post("/echo", "inner"))).read_to_end(),
              AllOf(is_response(401), Not(HasSubstr("inner"))));
}

TEST(Protocol, AHeaderValueCannotStartAnotherHeader) {
  Rig rig;
  RawClient client = rig.client(get("/held"));
  rig.next_exchange()->respond({.headers = {{"Name", "a\r\nInjected: b"}}});
  EXPECT_THAT(client.read_response(), HasSubstr("\r\nName: a  Injected: b\r\n"));
}

TEST(Protocol, WhatIsNotHttpOrHasNoClearLengthGets400) {
  Rig rig;
  for (const std::string& request : {
           std::string("\x16\x03\x01 a TLS greeting"),
           std::string("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
           get("/echo", "No colon\r\n"),
           post_head("/echo", "Content-Length: -1\r\n"),
           post_head("/echo", "Content-Length: 99999999999999999999999\r\n"),
           post_head("/echo", "Content-Length: 1\r\nContent-Length: 2\r\n"),
           post_head("/echo", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"),
           post_head("/echo", "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n"),
           post_head("/echo", "Transfer-Encoding: gzip\r\n"),
           post_head("/echo", "Transfer-Encoding: chunked\r\n") + "xyz\r\n",
       }) {
    EXPECT_THAT(rig.client(request).read_to_end(), is_response(400)) << request;
  }
}

}  // namespace
}  // namespace weft::http
