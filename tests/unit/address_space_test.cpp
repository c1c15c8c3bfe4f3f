#include "tracking/address_space.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "support.hpp"
#include "tracking/modules.hpp"
#include "tracking/plugins.hpp"
#include "tracking/system.hpp"

namespace sonde::test {
namespace {

struct OwnAddressSpace : testing::Test {
    static std::vector<tracking::MappedFile> scan() {
        return tracking::scan_mappings(static_cast<uint32_t>(::getpid()));
    }
    void map_all() {
        for (const tracking::MappedFile& file : scan()) space.map(file, modules.identify(file));
    }
    void map_anonymous(Address start, uint64_t size) {
        space.map(tracking::MappedFile{.start = start, .size = size}, modules.anonymous());
    }

    tracking::Modules modules;
    tracking::AddressSpace space;
};

TEST_F(OwnAddressSpace, StaysSmallHoweverManyAnonymousMappingsThereAre) {
    constexpr Address kTop = 0x7000'0000'0000;
    for (uint64_t i = 1; i <= 6000; i++) map_anonymous(kTop - i * 8 * kKiB, 4 * kKiB);
    EXPECT_LT(space.mappings().size(), 4100U);
    EXPECT_NE(space.mapping_at(kTop - 6000 * (8 * kKiB)), nullptr);
}

TEST_F(OwnAddressSpace, AScanConfirmsNoPlaceThatOtherCodeHasHad) {
    auto in_libc = reinterpret_cast<Address>(::dlsym(RTLD_DEFAULT, "getppid"));
    auto in_program = reinterpret_cast<Address>(&scan);
    map_all();
    EXPECT_NE(space.confirmed_by(scan()).mapping_at(in_libc), nullptr);
    map_anonymous(in_libc, 1);
    map_all();
    tracking::AddressSpace confirmed = space.confirmed_by(scan());
    EXPECT_EQ(confirmed.mapping_at(in_libc), nullptr);
    EXPECT_NE(confirmed.mapping_at(in_program), nullptr);
}

TEST_F(OwnAddressSpace, OnlyALibraryThatWasNotLinkedIsAPlugin) {
    void* library = ::dlopen("libBrokenLocale.so.1", RTLD_NOW);
    ASSERT_NE(library, nullptr);
    map_all();
    ::dlclose(library);
    std::vector<uint32_t> plugins = tracking::find_plugins(space);
    std::vector<std::string_view> names;
    for (const tracking::Mapping& mapping : space.mappings()) {
        if (std::ranges::count(plugins, mapping.module->description.id) != 0)
            names.push_back(base_name(mapping.module->description.path));
    }
    EXPECT_THAT(names, testing::Contains("libBrokenLocale.so.1"));
    EXPECT_THAT(names, testing::Not(testing::Contains("libc.so.6")));
}

TEST(Segments, AMappingBelongsToTheSegmentThatStartsInItsFirstPage) {
    using object::Segment;
    // The small one shares its page with the end of the large one.
    const std::array segments{
        Segment{Segment::kLoad, true, FileOffset{0x1000}, {ImageAddress{0x1000}, 0x1e00}},
        Segment{Segment::kLoad, true, FileOffset{0x2f00}, {ImageAddress{0x8f00}, 0x40}}};
    EXPECT_EQ(object::locate_mapping(segments, FileOffset{0x1000}, 0x2000), ImageAddress{0x1000});
    EXPECT_EQ(object::locate_mapping(segments, FileOffset{0x2000}, 0x1000), ImageAddress{0x8000});
}

}  // namespace
}  // namespace sonde::test
