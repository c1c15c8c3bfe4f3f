// All of macOS's sampling that lies above its system calls.
#include "debugger/mach_debugger.hpp"
#include "engines/suspend/engine.hpp"
#include "fake_mach.hpp"
#include "object/mach_o/protection.hpp"
#include "object/symbol_table.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

struct Mach : testing::Test {
    using State = os::TaskStatus::State;
    static constexpr uint32_t kProcess = FakeMach::kProcess;
    static constexpr Address kImage = 0x200000;
    static constexpr Address kRecord = 0x900000;

    Mach() {
        system.load(kImage, 7, "/nowhere/app");
        system.generated = 0x400000;
        system.memory[system.generated].resize(0x1000);
        // Two frame records, the last of which ends the chain.
        append_fixed(system.memory[kRecord],
                     std::array<Address, 4>{kRecord + 16, 0x400021, 0, 0x400031});
        debugger.emplace(system, 99);
        debugger->follow(kProcess, true);
    }
    void add_thread(FakeMach::Port port, uint32_t id, State state = State::kRunning) {
        FakeMach::Thread& thread = system.threads[port] = {id, state};
        thread.registers.instruction = 0x400010;
        thread.registers.set(unwind::NativeArch::kRoles.stack_pointer, kRecord);
        thread.registers.set(unwind::NativeArch::kRoles.frame_pointer, kRecord);
    }
    std::vector<uint32_t> born() {
        std::vector<uint32_t> tids;
        for (const auto& birth : debugger->births()) tids.push_back(birth.id.tid);
        return tids;
    }
    void TearDown() override {
        debugger.reset();
        EXPECT_THAT(system.rights, testing::IsEmpty());
        for (const auto& [port, thread] : system.threads) EXPECT_EQ(thread.suspensions, 0);
    }

    FakeMach system;
    std::optional<debugger::MachDebugger> debugger;
};

TEST_F(Mach, ThreadsAreReportedOnceAndAPortMayPassToAnother) {
    add_thread(10, 50);
    add_thread(11, 99);
    EXPECT_THAT(born(), testing::ElementsAre(50));
    add_thread(12, 51);
    EXPECT_THAT(born(), testing::ElementsAre(51));
    system.threads.erase(12);
    EXPECT_THAT(born(), testing::IsEmpty());
    add_thread(12, 52);
    EXPECT_THAT(born(), testing::ElementsAre(52));
    EXPECT_FALSE(debugger->status({kProcess, 51}));
    // It is left suspended, for the end to let go of.
    EXPECT_TRUE(debugger->request_stop({kProcess, 52}));
}

TEST_F(Mach, AnExecIsFollowedIntoItsNewTask) {
    add_thread(10, 50);
    born();
    uint64_t image = debugger->status({kProcess, 50})->image;
    system.threads.clear();
    system.task = 2;
    system.name = "next";
    add_thread(20, 60);
    EXPECT_THAT(born(), testing::ElementsAre(60));
    EXPECT_NE(debugger->status({kProcess, 60})->image, image);
    EXPECT_EQ(debugger->status({kProcess, 60})->name, "next");
}

TEST_F(Mach, AProcessThatIsRefusedIsMentionedOnce) {
    system.task = 0;
    debugger.emplace(system, 99);
    debugger->follow(kProcess, true);
    born();
    born();
    EXPECT_THAT(debugger->take_warnings(), testing::ElementsAre(testing::HasSubstr("(app)")));
}

TEST_F(Mach, AStackIsReadAcrossItsRegionsAndNoFurther) {
    for (Address start : {0xa00000, 0xa01000, 0xa02000}) system.memory[start].resize(0x1000);
    system.stacks = {0xa00000, 0xa01000};
    Buffer buffer(0x8000);
    EXPECT_EQ(debugger->read({kProcess, 50}, 0xa00800, buffer).size(), 0x1800U);
    EXPECT_EQ(debugger->read({kProcess, 50}, 0xb00000, buffer).size(), 0U);
}

TEST_F(Mach, ImagesComeFromDyldsListUnlessThatIsChanging) {
    std::vector<tracking::MappedFile> files = debugger->scan_mappings({kProcess, 50});
    ASSERT_EQ(files.size(), 2U);
    EXPECT_EQ(std::tie(files[0].path, files[0].start, files[0].size, files[0].build_id),
              std::tuple("/nowhere/app", kImage, 0x2000U, Buffer(16, 7)));
    EXPECT_EQ(std::tuple(files[1].start, files[1].is_image()), std::tuple(system.generated, false));
    EXPECT_TRUE(debugger->is_mapped({kProcess, 50}, files[0]));
    system.load(kImage, 8, "/nowhere/other");
    EXPECT_FALSE(debugger->is_mapped({kProcess, 50}, files[0]));
    std::fill_n(&system.memory[FakeMach::kList][8], 8, 0);
    EXPECT_THAT(debugger->scan_mappings({kProcess, 50}), testing::IsEmpty());
}

TEST_F(Mach, TheEngineStopsOnlyRunningThreadsAndWeighsThemByTheirClocks) {
    add_thread(10, 50);
    add_thread(11, 51, State::kWaiting);
    EventLog log;
    tracking::Tracker tracker(log, {.interval = kMillisecond});
    engines::suspend::SuspendEngine engine(*debugger, tracker, {kMillisecond, true});
    while (system.stops < 50) engine.poll(-1, kSecond);
    engine.stop();
    Nanoseconds cpu = 0;
    std::map<uint32_t, Nanoseconds> waited;
    for (const auto& sample : log.all<journal::SampleEvent>()) {
        cpu += sample.weight;
        waited[sample.thread] += sample.waited;
    }
    EXPECT_LE(std::abs(cpu - system.threads[10].cpu), 4 * kMillisecond);
    EXPECT_EQ(waited.size(), 2U);
    std::vector<uint64_t> frames;
    for (const auto& frame : log.all<journal::FrameEvent>()) frames.push_back(frame.value);
    // No thread begins in generated code, so the null that ends the chain there is no root.
    EXPECT_THAT(frames, testing::ElementsAre(raw(journal::WalkEnd::kNoUnwindInfo), 0x400030,
                                             0x400020, 0x400010));
}

TEST_F(Mach, ALibraryOfTheSharedCacheIsReadFromMemory) {
    constexpr Address kCache = 0x70000000;
    constexpr Address kUnslid = 0x180000000;
    Buffer& header = system.memory[kCache];
    append(header, as_bytes("dyld_v1  arm64e "));
    append_fixed(header, 0x100);
    header.resize(0x88);
    append_fixed(header, std::array<uint64_t, 2>{0x200, 2});
    header.resize(0x100);
    append_fixed(header, kUnslid);
    header.resize(0x200);
    for (uint8_t id : Buffer{1, 2}) {
        uint64_t offset = uint64_t{id} * 0x10000;
        header.insert(header.end(), 16, id);
        append_fixed(header, std::array<uint64_t, 2>{kUnslid + offset, 0});
        for (auto& [part, bytes] : mach_o_parts(id, kUnslid + offset, 0x4000000))
            system.memory[kCache + offset + part] = bytes;
    }
    auto memory = object::Source::of_process(
        [&](Address start, std::span<uint8_t> buffer) { return system.read(1, start, buffer); });
    auto file = object::MachO::find_in_shared_cache(memory, kCache, to_hex(Buffer(16, 2)) + "0");
    ASSERT_TRUE(file);
    std::vector<std::string> names;
    object::SymbolTable table;
    file->add_symbols(table);
    for (const object::Symbol& function : table.symbols())
        names.push_back(
            format("{:x}+{:x} {}", raw(function.range.start), function.range.size, function.name));
    EXPECT_THAT(names, testing::ElementsAre("1000+100 first", "1100+100 second", "1200+e00 "));
    EXPECT_FALSE(object::MachO::find_in_shared_cache(memory, kCache, to_hex(Buffer(16, 3)) + "0"));
}

object::Protection signed_with(uint32_t flags, std::string_view entitlements) {
    Buffer bytes;
    for (uint64_t word :
         std::initializer_list<uint64_t>{0xfade0cc0, 0, 2, 0, 28, 5, 44, 0xfade0c02, 16, 0x20400,
                                         flags, 0xfade7171, entitlements.size() + 8})
        append_fixed(bytes, __builtin_bswap32(static_cast<uint32_t>(word)));
    append(bytes, as_bytes(entitlements));
    return object::Protection::of_signature(*object::Source::in_memory(bytes), {{}, bytes.size()});
}

TEST(MachProtection, EachRefusalNamesItsCause) {
    using object::Protection;
    using testing::HasSubstr;
    constexpr uint32_t kAdHoc = 2;
    std::string variables =
        "<key>com.apple.security.cs.allow-dyld-environment-variables</key>\n\t<true/>";
    std::string libraries = "<key>com.apple.security.cs.disable-library-validation</key>";
    EXPECT_TRUE(signed_with(kAdHoc, "").check_insertion("app"));
    EXPECT_TRUE(signed_with(Protection::kHardened, variables + libraries + "<true/>")
                    .check_insertion("app"));
    for (const std::string& granted :
         {variables, variables + libraries + "<false/>", libraries + "<true/>"})
        EXPECT_THAT(error_of(signed_with(Protection::kHardened, granted).check_insertion("app")),
                    HasSubstr("app is hardened"));
    EXPECT_THAT(error_of(Protection{Protection::kOfTheSystem}.check_insertion("/bin/ls")),
                HasSubstr("System Integrity Protection"));
    EXPECT_THAT(Protection{Protection::kOfTheSystem}.explain_refused_task(true),
                HasSubstr("even from root"));
    EXPECT_THAT(Protection{Protection::kHardened}.explain_refused_task(true),
                HasSubstr("lacks the entitlement"));
    EXPECT_THAT(Protection{}.explain_refused_task(false),
                HasSubstr("com.apple.security.cs.debugger"));
}

}  // namespace
}  // namespace sonde::test
