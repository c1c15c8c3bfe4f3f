#pragma once

#include "tracking/module.hpp"

namespace sonde::tracking {

bool has_no_file(const MappedFile& file);
/// The ELF file that a live process has mapped, if it can be reached and is certainly that one.
std::optional<object::Elf> open_mapped(const MappedFile& file);

/// Where the files of a recording are found once its processes are gone.
class Archive {
public:
    virtual ~Archive() = default;
    /// Gives a file only if it is certainly the mapped one. `path` has no " (deleted)" at its end.
    virtual std::optional<object::Elf> find(const MappedFile& file, const std::string& path) = 0;
    /// Of the machine that was recorded.
    virtual journal::Cpu cpu() const { return unwind::kNativeCpu; }
};

/// Identifies mapped files, and shares one Module among all the processes that map the same one.
class Modules {
public:
    /// Without an archive, files are reached through the live processes.
    explicit Modules(Archive* archive = nullptr);
    bool is_live() const { return archive_ == nullptr; }

    /// Never fails: a file that cannot be verified as the mapped one is kUnidentified.
    std::shared_ptr<Module> identify(const MappedFile& file);
    /// For a binary that the caller has identified. It fills in the id.
    std::shared_ptr<Module> add(journal::ModuleEvent description);
    const std::shared_ptr<Module>& anonymous() const { return anonymous_; }
    Module& kernel() { return kernel_; }

    /// The sampled binaries that are still open, for symbols to be read from.
    std::vector<HeldFile> held_files() const;
    /// Closes those that nothing maps any more.
    void release_unmapped();

private:
    std::shared_ptr<Module> add_elf(const MappedFile& file, std::string path,
                                    std::optional<object::Elf> elf);
    std::shared_ptr<Module> identify_elf(const MappedFile& file, const std::string& path,
                                         const std::string& key);
    std::shared_ptr<Module> identify_pe(const MappedFile& file);
    std::shared_ptr<Module> identify_mach_o(const MappedFile& file);
    void retire(const Module& module);
    void forget_unmapped();

    Archive* archive_;
    uint32_t next_id_ = 0;
    Module kernel_;
    std::shared_ptr<Module> anonymous_;
    HashMap<std::string, std::shared_ptr<Module>> known_;
    size_t sweep_at_;
    std::vector<HeldFile> retired_;
};

}  // namespace sonde::tracking
