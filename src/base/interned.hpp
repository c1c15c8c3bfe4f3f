#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/hash_map.hpp"
#include "base/units.hpp"

namespace sonde {

/// A table in which equal rows are stored once. The lookup structure holds only row numbers, about
/// 8 bytes a row, because tables of stacks reach millions of rows.
/// `Key` is what a row is looked up by; it needs `==` and a `hash_value` overload.
template <class Row, class Key = Row>
class Interned {
public:
    Interned()
        : rows_(std::make_unique<Rows>()), index_(0, Hash{rows_.get()}, Equal{rows_.get()}) {}

    /// The row equal to `key`, which is added if there is none.
    Index intern(const Key& key) {
        if (Index found = find(key); found != kNone) return found;
        Index added = next_index(*rows_);
        rows_->emplace_back(key);
        index_.insert(added);
        return added;
    }

    /// kNone if there is none.
    Index find(const Key& key) const {
        auto found = index_.find(Probe{key});
        return found != index_.end() ? *found : kNone;
    }

    const Row& operator[](Index index) const { return (*rows_)[index]; }
    Index size() const { return next_index(*rows_); }
    auto begin() const { return rows_->cbegin(); }
    auto end() const { return rows_->cend(); }

    /// Hands over the rows, and leaves the table empty.
    std::vector<Row> release() {
        index_.clear();
        index_.rehash(0);
        return std::exchange(*rows_, {});
    }

private:
    using Rows = std::vector<Row>;
    struct Probe {
        const Key& key;
    };
    struct Hash {
        using is_transparent = void;
        const Rows* rows;
        size_t operator()(Probe probe) const { return boost::hash<Key>{}(probe.key); }
        size_t operator()(Index index) const { return boost::hash<Key>{}((*rows)[index]); }
    };
    struct Equal {
        using is_transparent = void;
        const Rows* rows;
        bool operator()(Index a, Index b) const { return a == b; }
        bool operator()(Probe probe, Index index) const { return (*rows)[index] == probe.key; }
    };

    // On the heap, so that the functors' pointers survive a move.
    std::unique_ptr<Rows> rows_;
    boost::unordered_flat_set<Index, Hash, Equal> index_;
};

/// Interned text. Row 0 is the empty string, so a default index means "none".
class StringTable : public Interned<std::string, std::string_view> {
public:
    StringTable() { intern(""); }
};

}  // namespace sonde
