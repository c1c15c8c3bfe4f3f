#include "app/serve/server.hpp"

#include "app/serve/desktop.hpp"
#include "app/serve/symbol_api.hpp"
#include "debuginfo/listing/embedding.hpp"
#include "formats/firefox/firefox.hpp"
#include "formats/html/html.hpp"
#include "os/environment.hpp"
#include "os/random.hpp"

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

/// Where the Firefox Profiler is.
class ProfilerSite {
public:
    static Result<ProfilerSite> find() {
        ProfilerSite site;
        std::string& url = site.url_ = environment_variable("PROFILER_URL");
        if (url.empty()) url = "https://profiler.firefox.com";
        if (!url.starts_with("https://") && !url.starts_with("http://"))
            return fail("PROFILER_URL must start with https:// or http://, and is \"{}\"", url);
        url.erase(url.find_last_not_of('/') + 1);
        return site;
    }

    bool has_origin(std::string_view origin) const {
        return !origin.empty() &&
               to_upper(origin) == to_upper(url_.substr(0, url_.find('/', url_.find("//") + 2)));
    }
    std::string link_to(const std::string& base) const {
        return format("{}/from-url/{}/?symbolServer={}", url_,
                      url_encoded(format("{}/{}", base, kProfilePath)), url_encoded(base));
    }

private:
    std::string url_;
};

/// The Firefox Profiler takes an address only in its own path and query, which its host sees. So it
/// gets a secret of its own, which does not open the viewer.
struct Secrets {
    std::string viewer;
    std::string profiler;
};

/// In a time that does not tell how much of it was right.
bool is_under_secret(std::string_view target, const std::string& name) {
    std::string path = format("{}/", target);
    std::string secret = format("/{}/", name);
    int difference = path.size() < secret.size() ? 1 : 0;
    for (size_t i = 0; i < std::min(path.size(), secret.size()); i++)
        difference |= path[i] ^ secret[i];
    return difference == 0;
}

class Site final : public Handler {
public:
    Site(profile::Profile& profile, const Options& options, Secrets secrets, ProfilerSite profiler,
         std::string link)
        : profile_(profile),
          options_(options),
          roots_(options.source_folders, profile),
          secrets_(std::move(secrets)),
          profiler_(std::move(profiler)),
          link_(std::move(link)) {
        if (options.is_loaded) roots_.distrust(profile, options.symbols);
    }

    bool is_invited(std::string_view path) override {
        return is_under_secret(path, secrets_.viewer) || is_under_secret(path, secrets_.profiler);
    }

    std::optional<Response> refuse(const Request& request) override {
        if (!is_own_host(request.host))
            return Response::refusal(
                403, "the Host must be an IP address, localhost or this machine's name");
        if (!is_invited(request.path) ||
            (route_of(request).empty() && !is_under_secret(request.path, secrets_.viewer)))
            return Response::refusal(404, "open the whole address that Sonde printed");
        if (!request.origin.empty() &&
            (!profiler_.has_origin(request.origin) || route_of(request).empty()))
            return Response::refusal(403,
                                     "of other pages, only the Firefox Profiler may ask. "
                                     "PROFILER_URL says where that is");
        return std::nullopt;
    }

    Response answer(const Request& request) override {
        Response response =
            request.method == "OPTIONS" ? Response() : route(route_of(request), request);
        response.shared_with = request.origin;
        return response;
    }

private:
    /// What follows "/SECRET/".
    static std::string_view route_of(const Request& request) {
        std::string_view rest = request.path;
        take_until(rest, '/');
        take_until(rest, '/');
        return rest;
    }

    Response route(std::string_view path, const Request& request) {
        if (options_.write_page && !path.empty())
            return Response::refusal(404, "there is no such page");
        auto api = std::ranges::find(kApi, path, &Route::path);
        if (api != kApi.end())
            return request.method == "POST" ? call(*api, request.body)
                                            : Response::refusal(405, "it takes POST");
        if (!path.empty() && path != kProfilePath)
            return Response::refusal(404, "there is no such page");
        if (request.method != "GET" && request.method != "HEAD")
            return Response::refusal(405, "it takes GET");
        MemoryOutput body;
        Result<> written = path.empty() ? write_page(body)
                                        : formats::write_firefox(profile_, options_.metric, body);
        if (!written) return Response::refusal(500, written.error().message);
        return {200, path.empty() ? "text/html; charset=utf-8" : "application/json",
                std::move(body.bytes)};
    }

    Result<> write_page(Output& output) {
        if (options_.write_page) return options_.write_page(output);
        roots_.embed(profile_, options_.metric);
        debuginfo::embed_listings(profile_, options_.symbols);
        return formats::write_viewer(profile_, {options_.metric, link_}, output);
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
    debuginfo::SourceRoots roots_;
    Secrets secrets_;
    ProfilerSite profiler_;
    std::string link_;
};

}  // namespace

Result<> serve(profile::Profile& profile, const Options& options, Feedback& feedback) {
    SONDE_TRY(become_invoking_user());
    SONDE_ASSIGN(launch::Signals signals, launch::Signals::take_over());
    SONDE_ASSIGN(Listener listener, Listener::open(options.endpoint));
    Secrets secrets;
    for (std::string* secret : {&secrets.viewer, &secrets.profiler}) {
        SONDE_ASSIGN(*secret, random_name(24));
    }
    std::string base = format("{}/{}", listener.origin(), secrets.viewer);
    SONDE_ASSIGN(ProfilerSite profiler, ProfilerSite::find());
    std::string link = profiler.link_to(format("{}/{}", listener.origin(), secrets.profiler));
    Site site(profile, options, std::move(secrets), std::move(profiler), link);

    if (!listener.is_loopback())
        feedback.note("other machines can reach this server, and its traffic is not encrypted");
    feedback.note(format("the viewer is at {}/", base));
    if (!options.write_page) feedback.note(format("the Firefox Profiler is at {}", link));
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
