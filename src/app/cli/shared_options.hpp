#pragma once

#include "app/cli/selection.hpp"
#include "app/cli/subcommand.hpp"
#include "app/record/loading.hpp"
#include "app/serve/server.hpp"
#include "runtimes/runtime.hpp"

/// Groups of options that several subcommands have. Each must outlive the options that it adds.
namespace sonde::cli {

/// Where symbols come from.
class SymbolFlags {
public:
    void add_to(std::vector<Option>& options);
    /// With what the environment adds.
    Result<debuginfo::Options> settle() const;

private:
    debuginfo::Options given_{.timeout_seconds = 0};
};

/// Which runtimes' frames are shown, and how. This is the one place that lists the runtimes.
class RuntimeFlags {
public:
    void add_to(std::vector<Option>& options);
    Result<runtimes::RuntimeKinds> settle() const;

private:
    std::string ruby_mode_;
    std::string ruby_version_;
    std::string python_mode_;
};

/// How threads and stacks are arranged.
class ViewFlags {
public:
    void add_to(std::vector<Option>& options);
    /// Bits of trace::View.
    uint32_t views() const;
    bool marks_switches() const { return marks_switches_; }
    const std::string& name() const { return name_; }

private:
    std::array<bool, 4> wanted_{};
    bool marks_switches_ = false;
    std::string name_;
};

/// How profiles are read, and which part of them counts.
class InputFlags {
public:
    void add_to(std::vector<Option>& options);
    /// Any error is one of usage.
    Result<> settle();

    struct Loaded {
        profile::Profile profile;
        Index metric = 0;
    };
    /// Several files become one profile. An error names the file that it is about.
    Result<profile::Profile> read(std::span<const std::string> paths, Feedback& feedback,
                                  const record::ImportOptions& import = {}) const;
    /// Applies the choice of metric and the filters.
    Result<Loaded> select(profile::Profile profile) const;
    /// Does both.
    Result<Loaded> load(std::span<const std::string> paths, Feedback& feedback,
                        const record::ImportOptions& import = {}) const;
    const debuginfo::Options& symbols() const { return symbols_; }
    /// Whether no metric is named, and no filter drops samples.
    bool selects_all() const { return metric_.empty() && selection_.keeps_all_samples(); }

private:
    std::string metric_;
    std::string program_;
    Selection::Texts texts_;
    Selection selection_;
    SymbolFlags symbol_flags_;
    debuginfo::Options symbols_;
};

class ServerFlags {
public:
    void add_to(std::vector<Option>& options);
    Result<serve::Options> settle(const debuginfo::Options& symbols) const;

private:
    std::string address_ = "127.0.0.1";
    std::string port_ = "3000+";
    bool opens_nothing_ = false;
    std::vector<std::string> source_folders_;
};

/// Gives a script the server's address, on standard output.
void print_address(const std::string& address);

/// What `record` and `import` show once they have saved a profile.
void print_summary(const profile::Profile& profile, Index metric, const std::string& path,
                   Console& console);

Option source_folders_option(std::vector<std::string>& folders);
Option embed_source_option(bool& embeds);
Option full_names_option(bool& is_wanted);

}  // namespace sonde::cli
