#pragma once

#include "app/launch/command.hpp"
#include "engines/request.hpp"

namespace sonde::record {

/// Owns the command that an engine has had prepared.
class CommandLauncher final : public engines::Launcher {
public:
    Result<uint32_t> prepare(std::span<const std::string> words,
                             const std::string& library) override;
    void adopt_orphans() override { command_->adopt_orphans(); }
    Nanoseconds cpu_time() override;

    /// The command, which waits to be released; null if there is none to run.
    launch::Command* command() { return command_ ? &*command_ : nullptr; }

private:
    std::optional<launch::Command> command_;
};

}  // namespace sonde::record
