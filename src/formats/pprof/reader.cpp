#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/byte_reader.hpp"
#include "formats/pprof/comments.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/schema.hpp"
#include "journal/labels.hpp"
#include "profile/migration.hpp"
#include "profile/stacks.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using namespace pprof;
using protozero::pbf_wire_type;

constexpr uint64_t kMaxFileSize = kGiB;
constexpr size_t kMaxSampleTypes = 64;
constexpr size_t kMaxLabelsSize = 64 * kKiB;
/// A small file can name a large string or location again and again. This bounds what that expands
/// to.
constexpr uint64_t kMaxExpansion = 2 * kGiB;

/// Calls `visit` with the bytes of each field `wanted` that has a length. protozero throws on
/// damage.
template <class Field, class Visit>
void for_each_part(std::string_view message, Field wanted, Visit visit) {
    for (protozero::pbf_reader reader(message.data(), message.size());
         reader.next(raw(wanted), pbf_wire_type::length_delimited);) {
        protozero::data_view part = reader.get_view();
        visit(std::string_view(part.data(), part.size()));
    }
}

/// The numbers in a repeated field, packed or not.
template <class Field>
std::vector<uint64_t> numbers(std::string_view message, Field wanted) {
    std::vector<uint64_t> found;
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next(raw(wanted));) {
        if (reader.wire_type() == pbf_wire_type::varint) {
            found.push_back(reader.get_uint64());
        } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
            for (uint64_t each : reader.get_packed_uint64()) found.push_back(each);
        } else {
            reader.skip();
        }
    }
    return found;
}

template <class Field>
uint64_t number(std::string_view message, Field wanted) {
    uint64_t last = 0;
    for (protozero::pbf_reader reader(message.data(), message.size());
         reader.next(raw(wanted), pbf_wire_type::varint);)
        last = reader.get_uint64();
    return last;
}

int64_t amount(uint64_t value) {
    return static_cast<int64_t>(std::min<uint64_t>(value, kMaxAmount));
}

class Reader {
public:
    explicit Reader(std::string_view file) : file_(file) {}

    Result<Profile> read() {
        each(ProfileField::kString, [&](std::string_view text) { strings_.push_back(text); });
        read_metrics();
        profile_.recording.wall_start = amount(number(file_, ProfileField::kTime));
        profile_.recording.duration = amount(number(file_, ProfileField::kDuration));
        each(ProfileField::kMapping, [&](std::string_view message) { read_mapping(message); });
        std::vector<Cut> cuts;
        CommentContext context{
            [&](uint64_t id) { return mappings_.contains(id) ? mappings_[id].library : kNone; },
            [&](auto... identity) { return thread(identity...); }, cuts};
        for (uint64_t comment : numbers(file_, ProfileField::kComment))
            read_comment(text(comment), context, profile_);
        each(ProfileField::kFunction, [&](std::string_view message) {
            functions_[number(message, FunctionField::kId)] = message;
        });
        each(ProfileField::kLocation, [&](std::string_view message) { read_location(message); });
        each(ProfileField::kSample, [&](std::string_view message) { read_sample(message); });
        SONDE_TRY(status_);
        profile_.stacks = stacks_.release();
        mark_cuts(profile_, cuts);
        migrate_text(profile_);
        SONDE_TRY(check_limits(profile_));
        return std::move(profile_);
    }

private:
    struct Mapping {
        Index library = kNone;
        /// An address minus this is an offset in the file.
        uint64_t bias = 0;
    };

    template <class Visit>
    void each(ProfileField field, Visit visit) {
        for_each_part(file_, field, [&](std::string_view message) {
            if (status_) visit(message);
        });
    }

    void damaged(std::string_view what) {
        if (status_) status_ = fail("the profile is damaged: {}", what);
    }

    void spend(uint64_t bytes) {
        expansion_ += bytes;
        if (expansion_ > kMaxExpansion && status_)
            status_ = fail("it expands to over {} GiB", kMaxExpansion / kGiB);
    }

    std::string_view text(uint64_t index) {
        if (index >= strings_.size())
            damaged(format("it refers to string {}, and has only {}", index, strings_.size()));
        if (status_) spend(strings_[index].size());
        return status_ ? strings_[index] : "";
    }

    void read_metrics() {
        std::vector<Metric> types;
        size_t preferred = SIZE_MAX;
        std::string_view default_name = text(number(file_, ProfileField::kDefaultSampleType));
        std::string_view period_unit;
        int64_t period = amount(number(file_, ProfileField::kPeriod));
        each(ProfileField::kPeriodType, [&](std::string_view type) {
            if (text(number(type, ValueTypeField::kType)) == kHeapPeriod)
                profile_.recording.heap_interval = static_cast<uint64_t>(period);
            period_unit = text(number(type, ValueTypeField::kUnit));
        });
        each(ProfileField::kSampleType, [&](std::string_view type) {
            std::string_view name = text(number(type, ValueTypeField::kType));
            std::string_view unit = text(number(type, ValueTypeField::kUnit));
            if (name == default_name) preferred = types.size();
            if (name == kSampleCount) count_column_ = types.size();
            auto known = std::ranges::find_if(kMetricNames,
                                              [&](auto names) { return names.second == name; });
            Metric& metric = types.emplace_back(
                Metric{std::string(known != kMetricNames.end() ? known->first : name), 1,
                       Metric::unit_named(unit)});
            if (metric.unit == Metric::Unit::kNanoseconds)
                metric.interval = unit == period_unit && period > 0 ? period : kMillisecond;
            if (types.size() > kMaxSampleTypes)
                status_ = fail("it has over {} sample types", kMaxSampleTypes);
        });
        if (types.empty()) return damaged("it has no sample type");
        value_count_ = types.size();
        // Without a default, pprof shows the last.
        if (preferred == SIZE_MAX || preferred == count_column_) preferred = types.size() - 1;
        columns_ = {preferred};
        for (size_t i = 0; i < types.size(); i++) {
            if (i != preferred && i != count_column_) columns_.push_back(i);
        }
        for (size_t column : columns_) profile_.metrics.push_back(types[column]);
    }

    void read_mapping(std::string_view message) {
        mappings_[number(message, MappingField::kId)] = {
            next_index(profile_.libraries),
            number(message, MappingField::kStart) - number(message, MappingField::kOffset)};
        profile_.libraries.push_back(
            {.kind = journal::ModuleKind::kUnidentified,
             .path = std::string(text(number(message, MappingField::kFile))),
             .identity = {from_hex(text(number(message, MappingField::kBuildId)))}});
    }

    void read_location(std::string_view message) {
        auto found = mappings_.find(number(message, LocationField::kMapping));
        Mapping mapping = found != mappings_.end() ? found->second : Mapping{};
        uint64_t address = number(message, LocationField::kAddress);
        Frame frame;
        std::string_view module;
        if (mapping.library != kNone) {
            const Library& library = profile_.libraries[mapping.library];
            if (address != 0)
                frame.address = ImageAddress{address - mapping.bias + library.code_shift};
            frame.category = category_of(library);
            module = object::file_name(library.path);
        }
        auto add = [&](std::string_view name, std::string_view file) {
            spend(sizeof frame + module.size());
            frame.file = profile_.strings.intern(file);
            std::string unnamed =
                name.empty() ? format("{}+{:#x}", module, address - mapping.bias) : "";
            frame.function =
                profile_.functions.intern({profile_.strings.intern(name.empty() ? unnamed : name),
                                           mapping.library, frame.file});
            profile_.frames.push_back(frame);
        };

        std::vector<std::string_view> lines;
        for_each_part(message, LocationField::kLine,
                      [&](std::string_view line) { lines.push_back(line); });
        if (lines.size() > SymbolSet::kMaxLevels)
            return damaged(format("a location has over {} inlined frames", SymbolSet::kMaxLevels));
        Index first = next_index(profile_.frames);
        if (lines.empty()) add({}, {});
        if (lines.empty() && mapping.library != kNone) profile_.lacks_symbols = true;
        for (auto line = lines.rbegin(); line != lines.rend() && status_;
             ++line, frame.inline_depth++) {
            auto function = functions_.find(number(*line, LineField::kFunction));
            if (function == functions_.end()) return damaged("a location's function is missing");
            spend(function->second.size());
            frame.line = static_cast<uint32_t>(number(*line, LineField::kLine));
            std::string_view name = text(number(function->second, FunctionField::kName));
            std::string_view plain = text(number(function->second, FunctionField::kSystemName));
            // The writer adds the library to a name that several have.
            bool is_qualified =
                name.starts_with(plain) && name.substr(plain.size()).starts_with(" [");
            add(name.empty() || (is_qualified && !plain.empty()) ? plain : name,
                text(number(function->second, FunctionField::kFile)));
        }
        locations_[number(message, LocationField::kId)] = {first, next_index(profile_.frames)};
    }

    Index thread(uint32_t pid, std::string_view process_name, uint32_t tid, std::string_view name) {
        Index process = process_keys_.intern(format("{} {}", pid, process_name)) - 1;
        if (process == profile_.processes.size())
            profile_.processes.push_back({pid, std::string(process_name)});
        Index index = thread_keys_.intern(format("{} {} {}", process, tid, name)) - 1;
        if (index == profile_.threads.size()) {
            profile_.threads.push_back({process, tid, std::string(name)});
            profile_.threads.back().samples.values.resize(profile_.metrics.size());
        }
        return index;
    }

    Index read_stack(std::string_view sample) {
        std::vector<uint64_t> ids = numbers(sample, SampleField::kLocation);
        Index stack = kNone;
        for (auto id = ids.rbegin(); id != ids.rend() && status_; ++id) {
            auto location = locations_.find(*id);
            if (location == locations_.end()) {
                damaged("a sample's location is missing");
                break;
            }
            auto [first, end] = location->second;
            spend(sizeof(Stack) * (end - first));
            for (Index frame = first; frame < end; frame++) stack = stacks_.intern({stack, frame});
        }
        return stack;
    }

    void read_sample(std::string_view message) {
        constexpr std::array kOwnerLabels{kPidLabel, kProcessLabel, kTidLabel, kThreadLabel};
        std::array<std::optional<std::string>, kOwnerLabels.size()> owner;
        std::string labels;
        for_each_part(message, SampleField::kLabel, [&](std::string_view label) {
            std::string_view key = text(number(label, LabelField::kKey));
            uint64_t index = number(label, LabelField::kText);
            std::string value =
                index != 0
                    ? std::string(text(index))
                    : std::to_string(static_cast<int64_t>(number(label, LabelField::kNumber)));
            auto role =
                static_cast<size_t>(std::ranges::find(kOwnerLabels, key) - kOwnerLabels.begin());
            if (role < owner.size() && !owner[role]) {
                owner[role] = value;
            } else if (status_) {
                journal::append_label(labels, {key, value});
            }
            if (labels.size() > kMaxLabelsSize)
                damaged(format("a sample has over {} KiB of labels", kMaxLabelsSize / kKiB));
        });
        std::vector<uint64_t> values = numbers(message, SampleField::kValue);
        if (values.size() != value_count_)
            return damaged("a sample does not have one value for each sample type");
        auto id = [&](size_t role) {
            return static_cast<uint32_t>(parse_number(owner[role].value_or("")).value_or(0));
        };
        Index row = thread(id(0), owner[1].value_or(""), id(2), owner[3].value_or(""));
        Samples& samples = profile_.threads[row].samples;
        samples.set_labels(samples.time.size(), profile_.label_sets.intern(labels));
        samples.time.push_back(0);
        samples.stack.push_back(read_stack(message));
        for (size_t i = 0; i < columns_.size(); i++)
            samples.values[i].push_back(static_cast<int64_t>(values[columns_[i]]));
        if (count_column_ != SIZE_MAX)
            samples.counts.push_back(
                static_cast<uint32_t>(std::min<uint64_t>(values[count_column_], UINT32_MAX)));
    }

    std::string_view file_;
    Profile profile_;
    Result<> status_;
    uint64_t expansion_ = 0;
    std::vector<std::string_view> strings_;
    size_t value_count_ = 0;
    /// Which of a sample's values each metric is, and which counts samples.
    std::vector<size_t> columns_;
    size_t count_column_ = SIZE_MAX;
    HashMap<uint64_t, Mapping> mappings_;
    HashMap<uint64_t, std::string_view> functions_;
    /// The first frame of each, and the one after its last.
    HashMap<uint64_t, std::pair<Index, Index>> locations_;
    Interned<Stack> stacks_;
    StringTable process_keys_;
    StringTable thread_keys_;
};

}  // namespace

bool looks_like_pprof(Bytes head) {
    // Text never has the small numbers that the keys and lengths of a real file need.
    bool is_binary = std::ranges::any_of(head, [](uint8_t byte) { return byte < '\t'; });
    for (ByteReader reader(head); !reader.done();) {
        uint64_t key = reader.uleb();
        auto field = static_cast<ProfileField>(std::min<uint64_t>(key >> 3, UINT8_MAX));
        bool has_length = field <= ProfileField::kString || field == ProfileField::kPeriodType;
        if (!reader.ok()) break;
        if (key >> 3 == 0 || field > ProfileField::kDocumentation) return false;
        if ((key & 7) == 2 && (has_length || field == ProfileField::kComment)) {
            reader.block();
        } else if ((key & 7) == 0 && !has_length) {
            reader.uleb();
        } else {
            return false;
        }
    }
    return is_binary;
}

Result<Profile> read_pprof(Input& input) {
    SONDE_ASSIGN(Buffer bytes, read_up_to(input, kMaxFileSize + 1));
    if (bytes.size() > kMaxFileSize)
        return fail("it has over {} GiB of pprof data", kMaxFileSize / kGiB);
    try {
        return Reader(as_text(bytes)).read();
    } catch (const protozero::end_of_buffer_exception&) {
        return fail("the file is truncated: its pprof data ends early");
    } catch (const protozero::exception&) {
        return fail("its pprof data is malformed");
    }
}

}  // namespace sonde::formats
