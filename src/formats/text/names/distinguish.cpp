#include "formats/text/names/distinguish.hpp"

#include <algorithm>
#include <map>

#include "base/interned.hpp"
#include "formats/text/names/outline.hpp"

namespace sonde::formats::names {
namespace {

/// Phrases that read the same so far.
using Lookalikes = std::vector<Phrase*>;

/// Where a detail lies, in terms that hold for all lookalikes, whichever lists each of them has.
struct Place {
    static constexpr size_t kQualifiers = SIZE_MAX;

    /// How many pieces precede it that are always shown.
    size_t position = 0;
    Piece::Kind kind = Piece::Kind::kWord;
    /// The number of an item, or kQualifiers.
    size_t item = 0;

    auto operator<=>(const Place&) const = default;
};

/// Calls `visit` with each visible piece that has brackets, and its position.
template <class Visit>
void for_each_group(Phrase& phrase, Visit visit) {
    size_t position = 0;
    for (Piece& piece : phrase.pieces) {
        if (!is_visible(piece, phrase)) continue;
        if (!piece.opening.empty()) visit(piece, position);
        position += piece.is_list() ? 0 : 1;
    }
}

/// Null if the phrase has no such brackets.
Piece* group_at(Phrase& phrase, Place place) {
    Piece* found = nullptr;
    for_each_group(phrase, [&](Piece& group, size_t position) {
        if (position == place.position && group.kind == place.kind) found = &group;
    });
    return found;
}

std::string_view detail_of(const Piece* group, size_t item) {
    if (group == nullptr) return {};
    // The opening bracket tells an empty list from none.
    if (item == Place::kQualifiers)
        return group->qualifiers.empty() ? group->opening : group->qualifiers;
    return item < group->items.size() ? group->items[item].text : "";
}

/// The places at which the phrases differ. They go from left to right, except that within one
/// list the items that tell the most apart come first.
std::vector<Place> telling_places(const Lookalikes& phrases) {
    constexpr size_t kMostPlaces = 32;
    struct Details {
        Interned<std::string_view> texts;
        size_t owners = 0;
    };
    std::map<Place, Details> details;
    for (Phrase* phrase : phrases) {
        for_each_group(*phrase, [&](const Piece& group, size_t position) {
            auto add = [&](size_t item) {
                Details& found = details[{position, group.kind, item}];
                found.texts.intern(detail_of(&group, item));
                found.owners++;
            };
            for (size_t item = 0; item < group.items.size(); item++) add(item);
            add(Place::kQualifiers);
        });
    }
    std::vector<std::pair<int64_t, Place>> ranked;
    for (const auto& [place, found] : details) {
        int64_t variants = found.texts.size() + (found.owners < phrases.size() ? 1 : 0);
        if (variants > 1) ranked.emplace_back(variants, place);
    }
    std::ranges::sort(ranked, {}, [](const auto& entry) {
        auto [variants, place] = entry;
        return std::tuple(place.position, place.kind, -variants, place.item);
    });
    std::vector<Place> places;
    for (size_t i = 0; i < std::min(ranked.size(), kMostPlaces); i++)
        places.push_back(ranked[i].second);
    return places;
}

template <class KeyOf>
std::vector<Lookalikes> split_by(const Lookalikes& phrases, KeyOf key_of) {
    Interned<std::string, std::string_view> keys;
    std::vector<Lookalikes> parts;
    for (Phrase* phrase : phrases) {
        Index part = keys.intern(key_of(*phrase));
        parts.resize(keys.size());
        parts[part].push_back(phrase);
    }
    return parts;
}

bool are_all_equal(const Lookalikes& phrases) {
    return std::ranges::all_of(
        phrases, [&](const Phrase* phrase) { return phrase->text == phrases[0]->text; });
}

bool has_hidden_scope(const Phrase* phrase) {
    return !std::ranges::all_of(phrase->pieces,
                                [&](const Piece& piece) { return is_visible(piece, *phrase); });
}

void reveal(const Lookalikes& phrases, Place place) {
    std::vector<Phrase*> items;
    for (Phrase* phrase : phrases) {
        Piece* group = group_at(*phrase, place);
        if (group == nullptr) continue;
        unfold(*group);
        if (place.item >= group->items.size()) continue;
        items.push_back(&group->items[place.item]);
        items.back()->is_shown = true;
    }
    distinguish(items);
}

/// Reveals the details in which the phrases differ. Returns the sets that have the same ones.
std::vector<Lookalikes> reveal_details(const Lookalikes& phrases) {
    std::vector<Lookalikes> sets{phrases};
    for (Place place : telling_places(phrases)) {
        for (const Lookalikes& set : std::exchange(sets, {})) {
            std::vector<Lookalikes> parts = split_by(set, [&](Phrase& phrase) {
                return detail_of(group_at(phrase, place), place.item);
            });
            if (parts.size() > 1) reveal(set, place);
            std::erase_if(parts, are_all_equal);
            sets.insert(sets.end(), parts.begin(), parts.end());
        }
    }
    return sets;
}

/// Shows one more level of scopes each time that what is visible leaves some phrases alike.
void distinguish_from(const Lookalikes& phrases, size_t scope_levels) {
    constexpr size_t kMostScopeLevels = 8;
    for (Phrase* phrase : phrases) phrase->scope_levels_shown = scope_levels;
    for (const Lookalikes& set : split_by(phrases, outline_of)) {
        if (are_all_equal(set)) continue;
        for (const Lookalikes& rest : reveal_details(set)) {
            if (scope_levels < kMostScopeLevels && std::ranges::any_of(rest, has_hidden_scope))
                distinguish_from(rest, scope_levels + 1);
        }
    }
}

}  // namespace

void distinguish(const std::vector<Phrase*>& phrases) { distinguish_from(phrases, 0); }

}  // namespace sonde::formats::names
