#include "app/cli/pattern.hpp"

#define BOOST_REGEX_STANDALONE
#include <boost/regex.hpp>

namespace sonde::cli {

struct Pattern::Compiled {
    boost::regex regex;
};

Result<Pattern> Pattern::compile(const std::string& source) {
    if (source.empty()) return fail("the pattern is empty");
    if (source.size() > kMaxSize) return fail("the pattern is longer than {}", size_text(kMaxSize));
    try {
        Pattern pattern;
        pattern.compiled_ = std::make_shared<Compiled>(Compiled{boost::regex(source)});
        return pattern;
    } catch (const boost::regex_error& error) {
        // The exception's own text would quote the pattern again.
        return fail("\"{}\" is no regular expression: {}", source,
                    boost::regex_error(error.code()).what());
    } catch (const std::runtime_error& error) {
        return fail("\"{}\" is no regular expression: {}", source, error.what());
    }
}

Result<bool> Pattern::is_in(std::string_view text) const {
    try {
        return boost::regex_search(text.begin(), text.end(), compiled_->regex);
    } catch (const std::runtime_error&) {
        return fail("the pattern \"{}\" takes too long to match. Nest fewer repeats",
                    compiled_->regex.str());
    }
}

}  // namespace sonde::cli
