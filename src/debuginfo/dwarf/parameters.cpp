#include "debuginfo/dwarf/parameters.hpp"

#include <algorithm>

#include "debuginfo/dwarf/references.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

std::string demanglers_spelling(std::string base_type) {
    using Spelling = std::pair<std::string_view, std::string_view>;
    constexpr std::array<Spelling, 7> kOfGcc{{{"short int", "short"},
                                              {"short unsigned int", "unsigned short"},
                                              {"long int", "long"},
                                              {"long unsigned int", "unsigned long"},
                                              {"long long int", "long long"},
                                              {"long long unsigned int", "unsigned long long"},
                                              {"__int128 unsigned", "unsigned __int128"}}};
    auto found = std::ranges::find(kOfGcc, base_type, &Spelling::first);
    return found != kOfGcc.end() ? std::string(found->second) : std::move(base_type);
}

class ParameterPrinter {
public:
    explicit ParameterPrinter(const TypeNamer& name_of) : name_of_(name_of) {}

    std::string list_of(const Entry& function) {
        List list;
        add_parameters(function, list);
        return "(" + list.types + (list.is_const ? ") const" : ")");
    }

private:
    struct List {
        std::string types;
        bool is_const = false;
    };

    void add_parameters(const Entry& parent, List& list) {
        for (Entry child = parent.first_child(); child && take_step();
             child = child.next_sibling()) {
            if (child.tag() == Tag::kParameterPack) add_parameters(child, list);
            if (child.tag() != Tag::kParameter && child.tag() != Tag::kEllipsis) continue;
            std::string type = child.tag() == Tag::kEllipsis ? "..." : type_of(child, true);
            if (child.find(Attribute::kArtificial)) {
                list.is_const = list.is_const || type.ends_with(" const*");  // It is `this`.
            } else {
                list.types += (list.types.empty() ? "" : ", ") + type;
            }
        }
    }

    std::string type_of(const Entry& owner, bool is_outermost = false) {
        constexpr int kMaxDepth = 24;
        auto [unit, reference] = inherited(owner, Attribute::kType);
        if (!reference) return "void";
        Entry type = take_step() && depth_ < kMaxDepth ? unit->follow(reference) : Entry{};
        if (!type) return "?";
        depth_++;
        std::string text = spelling_of(type, is_outermost);
        depth_--;
        return text;
    }

    /// The outermost const of a parameter is no part of the function's type.
    std::string spelling_of(const Entry& type, bool is_outermost) {
        switch (type.tag()) {
            case Tag::kBaseType:
            case Tag::kUnspecifiedType:
                return demanglers_spelling(inherited_text(type, Attribute::kName));
            case Tag::kRestrict:
            case Tag::kTypedef: return type_of(type, is_outermost);
            case Tag::kConst: return type_of(type, is_outermost) + (is_outermost ? "" : " const");
            case Tag::kVolatile:
                return type_of(type, is_outermost) + (is_outermost ? "" : " volatile");
            case Tag::kPointer: return indirect(type, "*");
            case Tag::kReference: return indirect(type, "&");
            case Tag::kRvalueReference: return indirect(type, "&&");
            case Tag::kMemberPointer: return indirect(type, " ::*");
            case Tag::kArray: return type_of(type) + " []";
            case Tag::kFunctionType: return type_of(type) + " ()" + list_of(type);
            default: return name_of_(type);
        }
    }

    /// The sign of a pointer to a function goes between the empty parentheses: "void (*)(int)".
    std::string indirect(const Entry& type, std::string_view sign) {
        std::string target = type_of(type);
        size_t hole = target.ends_with(')') ? target.rfind(" ()(") : std::string::npos;
        return target.insert(hole != std::string::npos ? hole + 2 : target.size(), sign);
    }

    bool take_step() { return --steps_left_ > 0; }

    const TypeNamer& name_of_;
    /// Hostile types can refer to themselves.
    int steps_left_ = 512;
    int depth_ = 0;
};

}  // namespace

std::string parameter_list(const Entry& function, const TypeNamer& name_of) {
    return ParameterPrinter(name_of).list_of(function);
}

}  // namespace sonde::debuginfo::dwarf
