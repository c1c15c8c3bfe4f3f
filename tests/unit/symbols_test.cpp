#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support.hpp"
#include "symbols/demangle.hpp"
#include "symbols/isolation.hpp"
#include "symbols/kernel_symbols.hpp"

namespace sonde::test {
namespace {

using namespace symbols;
using testing::HasSubstr;
namespace fs = std::filesystem;

TEST(Demangle, AgreesWithCxxfiltAndRustc) {
    EXPECT_EQ(demangle("_ZN3app6Parser5parseEPKci"), "app::Parser::parse(char const*, int)");
    EXPECT_EQ(
        demangle("_ZN40_$LT$str$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE.llvm.77"),
        "<str as core::fmt::Debug>::fmt");
    EXPECT_EQ(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
    EXPECT_EQ(demangle("i"), "i");
    EXPECT_EQ(demangle("_Znonsense"), "_Znonsense");
#ifdef SONDE_WITH_LLVM
    EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
#endif
}

TEST(Demangle, DropsOnlyTheSuffixesOfCompilers) {
    EXPECT_EQ(names::without_clone_suffix("parse.constprop.0.isra.0.cold"), "parse");
    EXPECT_EQ(names::without_clone_suffix("parse.cold"), "parse");
    EXPECT_EQ(names::without_clone_suffix("sort.partition"), "sort.partition");
    EXPECT_EQ(names::without_clone_suffix("main.part"), "main.part");
}

TEST(KernelSymbols, NameOnlyAddressesInsideAFunction) {
    auto symbols = KernelSymbols::parse(
        "ffff1000 T _stext\nffff1000 T startup\nffff1100 t helper\nffff1200 T _etext\n"
        "ffff2000 D data\nffff8000 t read\t[ext4]\n",
        true);
    profile::SymbolSet set;
    EXPECT_FALSE(symbols.resolve(std::array<uint64_t, 6>{0xffff0fff, 0xffff1001, 0xffff11ff,
                                                         0xffff1200, 0xffff8010, 0xffffa000},
                                 set));
    std::map<uint64_t, std::string> names;
    for (const auto& [address, entry] : set.entries)
        names[address - set.base] = set.strings[entry.levels.at(0).function];
    EXPECT_EQ(names, (std::map<uint64_t, std::string>{
                         {1, "startup"}, {0x1ff, "helper"}, {0x7010, "read"}}));
    EXPECT_TRUE(KernelSymbols::parse("0000000000000000 T hidden\n", true).empty());
}

TEST(Cache, StaysWithinItsCapacityByDroppingTheLeastRecentlyUsed) {
    TemporaryFolder folder;
    Cache cache(folder.path + "/a/b", 200 * kKiB);
    for (const char* key : {"1", "2", "3", "4"}) cache.store(key, Buffer(45 * kKiB, 7));
    for (const auto& entry : fs::directory_iterator(folder.path + "/a/b")) {
        fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
    }
    for (const char* key : {"1", "3", "4"}) EXPECT_EQ(cache.load(key), Buffer(45 * kKiB, 7));
    cache.store("5", Buffer(45 * kKiB));
    EXPECT_FALSE(cache.load("2"));
    EXPECT_TRUE(cache.load("1"));
}

TEST(Cache, DistrustsADamagedFileAndAFolderOpenToOthers) {
    TemporaryFolder folder;
    Cache cache(folder.path);
    cache.store("key", as_bytes("value"));
    fs::permissions(folder.path, fs::perms::all);
    EXPECT_FALSE(Cache(folder.path).load("key"));
    ASSERT_TRUE(cache.load("key"));
    std::ofstream(fs::directory_iterator(folder.path)->path(), std::ios::app) << "more";
    EXPECT_FALSE(cache.load("key"));
}

Result<Buffer> isolated(std::span<const File* const> files, const std::function<Buffer()>& work) {
    return must(IsolatedJob::start(files, work)).finish([] {});
}

TEST(IsolatedJob, SurvivesAFileThatShrinksUnderItsMapping) {
    TemporaryFolder folder;
    std::string path = folder.path + "/file";
    std::ofstream(path) << "content";
    File file = must(File::open(path));
    auto result = isolated(std::array<const File*, 1>{&file}, [&] {
        std::ignore = std::signal(SIGBUS, SIG_DFL);
        auto* mapped = static_cast<volatile uint8_t*>(
            mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.descriptor(), 0));
        fs::resize_file(path, 0);
        return Buffer{*mapped};
    });
    EXPECT_THAT(error_of(result), HasSubstr("crashed (Bus error)"));
}

TEST(IsolatedJob, ReadsAnotherUsersFileAsThatUserAndWithNoOtherDescriptor) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can own a file as another user";
    TemporaryFolder folder;
    File file = must(File::create(folder.path + "/theirs", File::Access::kOwnerOnly));
    File secret = must(File::create(folder.path + "/ours", File::Access::kOwnerOnly));
    ASSERT_EQ(fchown(file.descriptor(), 42, 0), 0);
    Buffer seen = must(isolated(std::array<const File*, 1>{&file}, [&] {
        return Buffer{static_cast<uint8_t>(geteuid()), getegid() == 0,
                      static_cast<bool>(secret.status())};
    }));
    EXPECT_THAT(seen, testing::ElementsAre(42, false, false));
}

}  // namespace
}  // namespace sonde::test
