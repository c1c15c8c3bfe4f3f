#include "app/serve/http.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace sonde::serve {
namespace {

namespace http = boost::beast::http;

Request summarize(const http::request<http::string_body>& message) {
    std::string_view target = message.target();
    std::string_view host = message.count(http::field::host) == 1 ? message[http::field::host] : "";
    size_t colon = host.rfind(':');
    if (colon != std::string_view::npos && !host.ends_with(']')) host = host.substr(0, colon);
    return {std::string(message.method_string()), std::string(take_until(target, '?')),
            std::string(host), std::string(message[http::field::origin])};
}

Result<> send(const Response& response, bool with_body, Output& output) {
    std::string head = format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n"
        "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: "
        "nosniff\r\n",
        response.status,
        std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
        response.type, response.body.size());
    if (!response.shared_with.empty()) {
        head += format(
            "Access-Control-Allow-Origin: {}\r\nAccess-Control-Allow-Methods: GET, POST\r\n"
            "Access-Control-Allow-Headers: *\r\nAccess-Control-Allow-Private-Network: true\r\n",
            response.shared_with);
    }
    SONDE_TRY(output.write(as_bytes(head + "\r\n")));
    return with_body ? output.write(response.body) : Result<>();
}

Response refusal_for(boost::system::error_code error) {
    if (error == http::error::header_limit)
        return Response::refusal(431, format("the header is over {}", size_text(kMaxHeader)));
    if (error == http::error::body_limit)
        return Response::refusal(413, format("the body is over {}", size_text(kMaxBody)));
    return Response::refusal(400, error.message());
}

}  // namespace

Response Response::refusal(unsigned status, std::string_view reason) {
    std::string text = printable(reason) + "\n";
    return {status, "text/plain; charset=utf-8", {text.begin(), text.end()}};
}

Result<> exchange(Connection& connection, Handler& handler) {
    http::request_parser<http::string_body> parser;
    parser.header_limit(kMaxHeader);
    parser.body_limit(kMaxBody);
    Buffer block(64 * kKiB);
    std::string unparsed;
    std::optional<Request> request;
    auto reply = [&](const Response& response) {
        return send(response, !request || request->method != "HEAD", connection);
    };
    for (bool needs_more = true; !parser.is_done();) {
        if (needs_more) {
            SONDE_ASSIGN(size_t size, connection.receive(block));
            if (size == 0) return {};
            unparsed += as_text(block).substr(0, size);
        }
        boost::system::error_code error;
        unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
        needs_more = error == http::error::need_more || unparsed.empty();
        // The parser sets no limit on what frames the chunks of a body.
        if (needs_more && unparsed.size() > kMaxHeader) error = http::error::header_limit;
        if (error && error != http::error::need_more) return reply(refusal_for(error));
        if (request || !parser.is_header_done()) continue;
        request = summarize(parser.get());
        if (auto refusal = handler.refuse(*request)) return reply(*refusal);
        if (parser.get()[http::field::expect] == "100-continue")
            SONDE_TRY(connection.write(as_bytes("HTTP/1.1 100 Continue\r\n\r\n")));
    }
    request->body = std::move(parser.get().body());
    connection.begin_work();
    return reply(handler.answer(*request));
}

}  // namespace sonde::serve
