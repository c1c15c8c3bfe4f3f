#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "debuginfo/demangle.hpp"
#include "debuginfo/isolation/dwo_requests.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/readers/kernel_symbols.hpp"
#include "os/capabilities.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace debuginfo;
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

TEST(Demangle, ReadsOtherLanguages) {
    using Example = std::pair<const char*, const char*>;
    // D's are as c++filt -s dlang has them.
    for (auto [symbol, name] : std::initializer_list<Example>{
             {"_D4bank__T4BookTiZQi4postMxFNbKAyaZv",
              "bank.Book!(int).Book.post(ref immutable(char)[]) const"},
             {"_D4bank4mainFZ9__lambda1MFSQz4NoteQiZv",
              "bank.main().__lambda1(bank.Note, bank.Note)"},
             {"__bank_MOD_post", "bank::post"},
             {"camlBank__Book__$2b$21_81", "Bank.Book.+!_81"},
             {"camlBank$add_12", "Bank.add_12"},
             {"P$BANK$_$TBOOK_$__$$_POST$LONGINT$BYTE$$LONGINT", "BANK.TBOOK.POST(LONGINT, BYTE)"},
             {"base_GHCziList_zdwlenAcc_info", "GHC.List.$wlenAcc"},
             {"_ZZ4mainEN5Local3runE_0v", "main::Local::run()#2"}})
        EXPECT_EQ(demangle(symbol), name);
    for (const char* name :
         {"X509_print_info", "caml_alloc", "camlidl", "_DYNAMIC", "__BN_MOD_exp"})
        EXPECT_EQ(demangle(name), name);
}

TEST(Demangle, ADNameThatRefersToItselfStaysMangled) {
    EXPECT_EQ(demangle("_D1fFHQbQdZv"), "_D1fFHQbQdZv");
}

TEST(Demangle, DropsOnlyTheSuffixesOfCompilers) {
    EXPECT_EQ(symbols::without_clone_suffix("parse.constprop.0.isra.0.cold"), "parse");
    EXPECT_EQ(symbols::without_clone_suffix("parse.cold"), "parse");
    EXPECT_EQ(symbols::without_clone_suffix("sort.partition"), "sort.partition");
    EXPECT_EQ(symbols::without_clone_suffix("main.part"), "main.part");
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
    // Its distance from the base would give that away.
    EXPECT_EQ(set.entries[0xffff8010].range.size, 0U);
    EXPECT_EQ(set.entries[0xffff11ff].range.size, 0x100U);
    EXPECT_TRUE(KernelSymbols::parse("0000000000000000 T hidden\n", true).empty());
}

TEST(KernelSymbols, StaticFunctionsOfOneNameStayApart) {
    auto symbols = KernelSymbols::parse(
        "ffff1000 T _stext\nffff1100 t show\nffff1200 t show\nffff1300 T _etext\n", true);
    profile::SymbolSet set;
    symbols.resolve(std::array<uint64_t, 2>{0xffff1101, 0xffff1201}, set);
    EXPECT_EQ(set.strings[set.entries[0xffff1101].levels.at(0).function], "show");
    EXPECT_EQ(set.strings[set.entries[0xffff1201].levels.at(0).function], "show [#2]");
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

TEST(Cache, DeletesOnlyItsOwnEntriesAndStaleDrafts) {
    TemporaryFolder folder;
    for (const char* name : {"/notes", "/0123456789abcdef", "/.sonde-1-0.tmp"}) {
        std::ofstream(folder.path + name) << std::string(100 * kKiB, 'x');
        fs::last_write_time(folder.path + name,
                            fs::file_time_type::clock::now() - std::chrono::hours(2));
    }
    Cache cache(folder.path, 200 * kKiB);
    for (const char* key : {"1", "2", "3", "4", "5"}) cache.store(key, Buffer(45 * kKiB));
    EXPECT_TRUE(fs::exists(folder.path + "/notes"));
    EXPECT_TRUE(fs::exists(folder.path + "/0123456789abcdef"));
    EXPECT_FALSE(fs::exists(folder.path + "/.sonde-1-0.tmp"));
}

TEST(Allowance, LargeTablesLeaveRoomForSmallOnesAndGiveTheirsBack) {
    constexpr uint64_t kLarge = object::Allowance::kTotal / 8;
    {
        std::array<object::Allowance, 20> greedy;
        EXPECT_LT(std::ranges::count_if(greedy, [](auto& one) { return one.take(kLarge); }), 8);
        EXPECT_TRUE(object::Allowance().take(10 * kMiB));
    }
    EXPECT_TRUE(object::Allowance().take(kLarge));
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
    auto shrunk = must(make_pipe());
    IsolatedJob job =
        must(IsolatedJob::start(std::array<const File*, 2>{&file, &shrunk.first}, [&] {
            auto* mapped = static_cast<volatile uint8_t*>(
                mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.descriptor(), 0));
            std::ignore = read_up_to(shrunk.first, 1);
            return Buffer{*mapped};
        }));
    fs::resize_file(path, 0);
    shrunk.second = {};
    EXPECT_THAT(error_of(job.finish([] {})), HasSubstr("its reader"));
}

TEST(IsolatedJob, ReachesNoOtherFileVariableOrSocket) {
    TemporaryFolder folder;
    File given = must(File::create(folder.path + "/given", File::Access::kOwnerOnly));
    File secret = must(File::create(folder.path + "/secret", File::Access::kUsual));
    must(secret.write(as_bytes("secret")));
    const char* variable = environ[0];
    Buffer seen = must(isolated(std::array<const File*, 1>{&given}, [&] {
        return Buffer{static_cast<bool>(given.status()),
                      static_cast<bool>(secret.status()),
                      static_cast<bool>(read_system_file(secret.path())),
                      request_dwo_file(secret.path()).has_value(),
                      request_dwo_file("/bin/sh").has_value(),
                      variable[0] != 0,
                      socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
                      unlink(secret.path().c_str()) == 0};
    }));
    EXPECT_THAT(seen, testing::ElementsAre(true, false, false, false, false, false, false, false));
}

/// A job that has entered its sandbox, and waits until `go_on` is closed.
struct PausedJob {
    PausedJob() {
        auto [ready, tell_ready] = must(make_pipe());
        auto release = must(make_pipe());
        go_on = std::move(release.second);
        job.emplace(must(IsolatedJob::start(std::array<const File*, 2>{&tell_ready, &release.first},
                                            [&, &tell = tell_ready] {
                                                std::ignore = tell.write(as_bytes("y"));
                                                std::ignore = read_up_to(release.first, 1);
                                                return Buffer{7};
                                            })));
        tell_ready = {};
        EXPECT_EQ(must(read_up_to(ready, 1)).size(), 1U);
        for (const auto& entry : fs::directory_iterator("/proc")) {
            auto text = read_system_file(entry.path() / "status");
            if (!text || text->find(format("\nPPid:\t{}\n", getpid())) == std::string::npos)
                continue;
            pid = std::stoi(entry.path().filename());
            status = *text;
        }
    }

    File go_on;
    std::optional<IsolatedJob> job;
    pid_t pid = 0;
    std::string status;
};

TEST(IsolatedJob, HasNoPrivileges) {
    PausedJob paused;
    EXPECT_THAT(paused.status, HasSubstr("CapPrm:\t0000000000000000"));
    EXPECT_THAT(paused.status, HasSubstr("Seccomp:\t2"));
    if (can_signal_anyone()) {
        EXPECT_THAT(paused.status, testing::Not(HasSubstr("Uid:\t0")));
    }
}

TEST(IsolatedJob, GoesOnAfterItHasBeenStopped) {
    PausedJob paused;
    ASSERT_GT(paused.pid, 0);
    ASSERT_EQ(kill(paused.pid, SIGSTOP), 0);
    paused.go_on = {};
    EXPECT_EQ(must(paused.job->finish([] {})), Buffer{7});
}

TEST(IsolatedJob, IsEndedByItsParentAtTheTimeLimit) {
    PausedJob paused;
    EXPECT_THAT(error_of(paused.job->finish([] {}, kMillisecond)), HasSubstr("took over"));
    EXPECT_FALSE(fs::exists(format("/proc/{}", paused.pid)));
}

}  // namespace
}  // namespace sonde::test
