#include "export/server.hpp"

#include <protozero/pbf_writer.hpp>

#include "export/credentials.hpp"

namespace sonde::exporter {
namespace {

using Outcome = Verdict::Outcome;

constexpr std::string_view kPushRoute = "/push.v1.PusherService/Push";
constexpr std::string_view kIngestRoute = "/ingest";

/// A push.v1.PushRequest.
std::string push_request(Bytes bytes, Labels labels) {
    constexpr uint32_t kSeries = 1;
    constexpr uint32_t kLabels = 1;
    constexpr uint32_t kSamples = 2;
    constexpr uint32_t kName = 1;
    constexpr uint32_t kValue = 2;
    constexpr uint32_t kRawProfile = 1;
    // Otherwise the server takes allocations for running totals, and subtracts the last from them.
    labels["__delta__"] = "false";
    std::string request;
    protozero::pbf_writer outer(request);
    protozero::pbf_writer series(outer, kSeries);
    for (const auto& [name, value] : labels) {
        protozero::pbf_writer label(series, kLabels);
        label.add_string(kName, name);
        label.add_string(kValue, value);
    }
    protozero::pbf_writer(series, kSamples)
        .add_bytes(kRawProfile, as_text(bytes).data(), bytes.size());
    series.commit();
    return request;
}

std::string ingest_query(const Series& series) {
    std::string labels;
    std::string service;
    for (const auto& [name, value] : series.labels) {
        if (name == kServiceLabel) service = plain_name(value);
        // The query's label syntax has no escapes.
        std::string plain = value;
        std::ranges::replace_if(
            plain,
            [](char letter) {
                return std::string_view("{},=").find(letter) != std::string_view::npos;
            },
            '_');
        if (!name.starts_with("__"))
            labels += format("{}{}={}", labels.empty() ? "" : ",", name, plain);
    }
    return format("?name={}&from={}&until={}&format=pprof&spyName=sonde",
                  url_encoded(format("{}{{{}}}", service, labels)), series.time / kSecond,
                  (series.time + series.duration) / kSecond + 1);
}

Outcome outcome_of(uint64_t status, std::string_view body) {
    auto says = [&](std::string_view words) { return body.find(words) != std::string_view::npos; };
    // An HTML page comes from something other than Pyroscope, such as a proxy that wants a login.
    if (status / 100 == 2)
        return trimmed(body).starts_with('<') ? Outcome::kBlocked : Outcome::kAccepted;
    // Pyroscope has no status of its own for these.
    if (status == 413 || says("payload size exceeds limit") || says("max_profile_size_byte") ||
        says("max_profile_stacktrace_samples"))
        return Outcome::kTooLarge;
    if (status / 100 == 4 && says("outside of ingestion window")) return Outcome::kUntimely;
    if (status == 408 || status == 425 || status == 429 || (status >= 500 && status != 501))
        return Outcome::kTransient;
    constexpr std::array<uint64_t, 7> kFaultsOfSetup{401, 403, 404, 405, 407, 415, 501};
    return status < 400 || std::ranges::count(kFaultsOfSetup, status) != 0 ? Outcome::kBlocked
                                                                           : Outcome::kRefused;
}

std::string_view advice_for(uint64_t status) {
    if (status == 401 || status == 403) return ". Check the credentials and the tenant";
    if (status == 404 || status == 405) return ". Check the URL";
    if (status / 100 == 2) return ", with a web page. Check the URL";
    return status / 100 == 3 ? ". Redirects are not followed, so give the final URL" : "";
}

}  // namespace

Verdict Server::send(Bytes bytes, const Series& series, Nanoseconds timeout,
                     const std::function<bool()>& keeps_going) {
    auto credentials = Credentials::read(options_.credentials_file);
    if (!credentials) return {Outcome::kBlocked, credentials.error().message};
    http::Upload upload{options_.url, {}, bytes, timeout, keeps_going};
    std::string request;
    if (upload.url.ends_with(kIngestRoute)) {
        upload.url += ingest_query(series);
        upload.headers = {"Content-Type: application/octet-stream"};
    } else {
        if (!upload.url.ends_with(kPushRoute)) upload.url += kPushRoute;
        request = push_request(bytes, series.labels);
        upload.body = as_bytes(request);
        upload.headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"};
    }
    if (!credentials->header().empty())
        upload.headers.push_back("Authorization: " + credentials->header());
    if (!options_.tenant.empty()) upload.headers.push_back("X-Scope-OrgID: " + options_.tenant);

    auto reply = post_(upload);
    if (!reply) return {Outcome::kTransient, reply.error().message};
    constexpr size_t kMostShown = 400;
    constexpr uint64_t kLongestRetrySeconds = 300;
    std::string words(trimmed(credentials->hidden_in(reply->body)).substr(0, kMostShown));
    // A proxy's page says nothing more than its status.
    if (words.starts_with('<')) words.clear();
    return {outcome_of(reply->status, reply->body),
            format("status {}{}{}{}", reply->status, words.empty() ? "" : ": ", printable(words),
                   advice_for(reply->status)),
            static_cast<Nanoseconds>(std::min(reply->retry_after_seconds, kLongestRetrySeconds)) *
                kSecond};
}

}  // namespace sonde::exporter
