#pragma once

#include "base/interned.hpp"
#include "object/elf/elf.hpp"
#include "unwind/cfi.hpp"

namespace sonde::unwind {

size_t hash_value(const Rule& rule);

/// One binary's unwind rules: flat arrays of image addresses and indexes, with equal rules stored
/// once. A function's rows are compiled when it is first asked for, so opening a large binary does
/// not hold up the sampler. It owns its data and never reads the file again.
class Table final : private RowSink {
public:
    /// Adds the .eh_frame and .debug_frame of `elf`. Where they overlap, the first added wins.
    void add(const object::Elf& elf);
    /// `functions` may be empty, and then the section is scanned.
    void add(CfiSection section, std::vector<FdeLink> functions);

    /// The rule at `address`, valid until the next call; null where no function is described.
    const Rule* find(ImageAddress address);
    Bytes expressions() const { return expressions_; }
    /// The same, worked out afresh each time. Signal-safe, and thread-safe beside all but `add`.
    std::optional<Recipe> interpret(ImageAddress address) const noexcept;

    /// The bounds of the function at `address`, which are known even in a stripped binary.
    std::optional<ImageRange> function_at(ImageAddress address);
    /// Whether a described function starts inside `range`.
    bool has_function_in(ImageRange range) const;

private:
    /// A hostile table could have huge functions compiled again for every frame. So compiling takes
    /// credit, in bytes of instructions, and a function that finds none counts as damaged. A lookup
    /// earns several times what an average function costs.
    static constexpr uint64_t kMostCredit = 8 * kMiB;
    static constexpr uint64_t kCreditPerLookup = 256;

    struct Function {
        FdeLink link;
        uint32_t size = 0;
        Index first_row = kNone;
        uint32_t row_count = 0;
    };
    struct Row {
        uint32_t offset = 0;
        Index rule = 0;
    };
    struct Part {
        CfiSection section;
        /// Sorted by start.
        std::vector<Function> functions;
    };

    void add_eh_frame(const object::Elf& elf);
    void forget_compiled();
    void compile(const Fde& fde);
    const Function* compiled_at(ImageAddress address);
    void add_row(uint64_t offset, const Rule& rule) override;
    int64_t add_expression(Bytes block) override;

    std::vector<Part> parts_;
    uint64_t credit_ = kMostCredit;
    std::vector<Row> rows_;
    Interned<Rule> rules_;
    Buffer expressions_;
    HashMap<std::string, int64_t> expression_offsets_;
};

}  // namespace sonde::unwind
