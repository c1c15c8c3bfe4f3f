#include "serve/server.hpp"

#include "base/environment.hpp"
#include "base/random.hpp"
#include "formats/firefox/firefox.hpp"
#include "formats/html/html.hpp"
#include "serve/desktop.hpp"
#include "serve/symbol_api.hpp"

namespace sonde::serve {
namespace {

constexpr std::string_view kProfilePath = "profile.json";

struct Route {
    std::string_view path;
    Result<> (SymbolApi::*answer)(const formats::Json&, JsonWriter&);
};
constexpr std::array kApi{Route{"symbolicate/v5", &SymbolApi::symbolicate},
                          Route{"source/v1", &SymbolApi::source},
                          Route{"asm/v1", &SymbolApi::assembly}};

Result<std::string> link_to_firefox_profiler(const std::string& base) {
    std::string origin = environment_variable("PROFILER_URL");
    if (origin.empty()) origin = "https://profiler.firefox.com";
    if (!origin.starts_with("https://") && !origin.starts_with("http://"))
        return fail("PROFILER_URL must start with https:// or http://, and is \"{}\"", origin);
    origin.erase(origin.find_last_not_of('/') + 1);
    return format("{}/from-url/{}/?symbolServer={}", origin,
                  url_encoded(format("{}/{}", base, kProfilePath)), url_encoded(base));
}

/// In a time that does not tell how much of it was right.
bool starts_with_secret(std::string_view path, std::string_view secret) {
    int difference = path.size() < secret.size() ? 1 : 0;
    for (size_t i = 0; i < std::min(path.size(), secret.size()); i++)
        difference |= path[i] ^ secret[i];
    return difference == 0;
}

class Site final : public Handler {
public:
    Site(profile::Profile& profile, const Options& options, std::string prefix, std::string link)
        : profile_(profile),
          options_(options),
          roots_(options.source_folders),
          prefix_(std::move(prefix)),
          link_(std::move(link)) {}

    std::optional<Response> refuse(const Request& request) override {
        if (!is_own_host(request.host))
            return Response::refusal(
                403, "the Host must be an IP address, localhost or this machine's name");
        if (!starts_with_secret(request.path + "/", prefix_))
            return Response::refusal(404, "open the whole address that Sonde printed");
        return std::nullopt;
    }

    Response answer(const Request& request) override {
        std::string_view path =
            std::string_view(request.path).substr(std::min(prefix_.size(), request.path.size()));
        Response response = request.method == "OPTIONS" ? Response() : route(path, request);
        response.is_shared = true;
        return response;
    }

private:
    Response route(std::string_view path, const Request& request) {
        auto api = std::ranges::find(kApi, path, &Route::path);
        if (api != kApi.end())
            return request.method == "POST" ? call(*api, request.body)
                                            : Response::refusal(405, "it takes POST");
        if (!path.empty() && path != kProfilePath)
            return Response::refusal(404, "there is no such page");
        if (request.method != "GET" && request.method != "HEAD")
            return Response::refusal(405, "it takes GET");
        if (path.empty()) roots_.embed(profile_, options_.metric);
        MemoryOutput body;
        Result<> written = path.empty()
                               ? formats::write_viewer(profile_, options_.metric, link_, body)
                               : formats::write_firefox(profile_, options_.metric, body);
        if (!written) return Response::refusal(500, written.error().message);
        return {200, path.empty() ? "text/html; charset=utf-8" : "application/json",
                std::move(body.bytes)};
    }

    /// The front end shows an error only if it comes with the status 200.
    Response call(const Route& api, std::string_view body) {
        MemoryInput input(as_bytes(body));
        auto request = formats::Json::parse(input);
        MemoryOutput output;
        JsonWriter json(output);
        json.object([&] {
            SymbolApi symbols(profile_, options_.symbols, roots_);
            Result<> done = request ? (symbols.*api.answer)(*request, json) : request.error();
            if (!done) json.key("error").text(done.error().message);
        });
        std::ignore = json.finish();
        return {.status = request ? 200U : 400U, .body = std::move(output.bytes)};
    }

    profile::Profile& profile_;
    const Options& options_;
    symbols::SourceRoots roots_;
    /// "/SECRET/".
    std::string prefix_;
    std::string link_;
};

}  // namespace

Result<> serve(profile::Profile& profile, const Options& options, Feedback& feedback) {
    SONDE_TRY(become_invoking_user());
    SONDE_ASSIGN(record::Signals signals, record::Signals::take_over());
    SONDE_ASSIGN(Listener listener, Listener::open(options.endpoint));
    SONDE_ASSIGN(std::string secret, random_name(24));
    std::string base = format("{}/{}", listener.origin(), secret);
    SONDE_ASSIGN(std::string link, link_to_firefox_profiler(base));
    Site site(profile, options, format("/{}/", secret), link);

    if (!listener.is_loopback())
        feedback.note("other machines can reach this server, and its traffic is not encrypted");
    feedback.note(format("the viewer is at {}/", base));
    feedback.note(format("the Firefox Profiler is at {}", link));
    Browser browser;
    if (options.opens_browser && Browser::is_at_hand()) {
        if (Result<> opened = browser.open(base + "/"); !opened)
            feedback.note(opened.error().message);
    }
    feedback.note("Ctrl-C stops the server");
    if (options.on_ready) options.on_ready(base + "/");
    listener.run(site, signals);
    return {};
}

}  // namespace sonde::serve
