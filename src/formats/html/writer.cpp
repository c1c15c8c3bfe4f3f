#include "formats/html/data.hpp"

namespace sonde::formats {
namespace {

constexpr uint8_t kPage[] = {
#include <viewer.inc>
};
constexpr std::string_view kPlaceOfData = "<!-- DATA -->";

/// Only a "<" can end a script element or start a comment in it, and JSON has one only in strings.
class ScriptContent final : public Output {
public:
    explicit ScriptContent(Output& page) : out_(page) {}

    Result<> write(Bytes bytes) override {
        std::string_view text = as_text(bytes);
        for (size_t at = 0; (at = text.find('<')) != std::string_view::npos;
             text.remove_prefix(at + 1))
            out_ << text.substr(0, at) << "\\u003c";
        out_ << text;
        return out_.finish();
    }

private:
    TextWriter out_;
};

}  // namespace

Result<> write_viewer(const profile::Profile& profile, const ViewerOptions& options,
                      Output& output) {
    std::string_view page = as_text(kPage);
    size_t place = page.find(kPlaceOfData);
    SONDE_TRY(output.write(as_bytes(page.substr(0, place))));
    SONDE_TRY(output.write(as_bytes(R"(<script type="application/json" id="data">)")));
    ScriptContent content(output);
    SONDE_TRY(html::write_data(profile, options, content));
    SONDE_TRY(output.write(as_bytes("</script>")));
    return output.write(as_bytes(page.substr(place + kPlaceOfData.size())));
}

}  // namespace sonde::formats
