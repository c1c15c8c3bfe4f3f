#include "lib/core/output/refuge.hpp"

#include "os/clock.hpp"
#include "os/files/own_files.hpp"

namespace sonde::lib {

Result<std::shared_ptr<Journal>> Refuge::open_journal(uint64_t limit) {
    SONDE_ASSIGN(std::string path, session::expand_pattern(pattern_, ++sequence_, wall_now()));
    SONDE_ASSIGN(File file, File::create(path, File::Access::kOwnerOnly));
    mark_in_use(file);
    return Journal::begin(std::move(file), "", limit, Journal::Place::kRefuge);
}

void Refuge::vouch_for(Journal& journal) const {
    std::ignore = kept_.add_growing(journal.file());
    // It also removes the receipts of the journals before.
    kept_.prune();
}

}  // namespace sonde::lib
