#pragma once

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <filesystem>

#include "base/error.hpp"
#include "journal/events.hpp"

namespace sonde::test {

/// Checks a RapidCheck property with a fixed seed, so that a failure repeats.
template <class Property>
void check_property(Property property, int cases = 200) {
    rc::detail::TestParams parameters;
    parameters.seed = 1;
    parameters.maxSuccess = cases;
    auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
    std::ostringstream message;
    rc::detail::printResultMessage(result, message);
    EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

/// The value of a Result that must have one.
template <class T>
T must(Result<T>&& result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return *std::move(result);
}

template <class T>
std::string error_of(const Result<T>& result) {
    return result ? "no error" : result.error().message;
}

struct EventLog final : journal::EventSink {
    void write(const journal::Event& event) override { events.push_back(event); }

    template <class Kind>
    std::vector<Kind> all() const {
        std::vector<Kind> found;
        for (const journal::Event& event : events) {
            if (const auto* typed = std::get_if<Kind>(&event)) found.push_back(*typed);
        }
        return found;
    }

    std::vector<journal::Event> events;
};

struct TemporaryFolder {
    TemporaryFolder() : path(testing::TempDir() + "sonde-XXXXXX") {
        if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("no temporary folder");
    }
    ~TemporaryFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }
    std::string path;
};

}  // namespace sonde::test
