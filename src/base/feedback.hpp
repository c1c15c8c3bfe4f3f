#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

/// How long work speaks to whoever waits for it. The default says nothing.
class Feedback {
public:
    virtual ~Feedback() = default;
    /// Something that the user should know now.
    virtual void note(std::string_view /*message*/) {}
    /// `done` of `total` parts of `task` are finished. Cheap enough to call often.
    virtual void progress(std::string_view /*task*/, uint64_t /*done*/, uint64_t /*total*/) {}
};

/// For work that nobody waits for.
class WithoutProgress final : public Feedback {
public:
    explicit WithoutProgress(Feedback& feedback) : feedback_(feedback) {}
    void note(std::string_view message) override { feedback_.note(message); }

private:
    Feedback& feedback_;
};

}  // namespace sonde
