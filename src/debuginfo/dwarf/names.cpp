#include "debuginfo/dwarf/names.hpp"

#include "base/text.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/dwarf/parameters.hpp"
#include "debuginfo/dwarf/references.hpp"
#include "symbols/languages.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

std::string linkage_name(const Entry& entry) {
    std::string name = inherited_text(entry, Attribute::kLinkageName);
    return name.empty() ? inherited_text(entry, Attribute::kMipsLinkageName) : name;
}

bool is_closure(const Entry& type) {
    for (Entry member = type.first_child(); member; member = member.next_sibling()) {
        if (member.tag() == Tag::kFunction &&
            member.unit->text(member.find(Attribute::kName)).starts_with("operator()"))
            return true;
    }
    return false;
}

}  // namespace

Names::Function Names::function(const Entry& entry) {
    // All inlined calls of one function share its entry, and so its name.
    Entry origin = entry.unit->follow(entry.find(Attribute::kAbstractOrigin));
    const Entry& source = origin ? origin : entry;
    HashMap<uint64_t, Function>& known = units_[source.unit].functions;
    if (auto found = known.find(source.offset); found != known.end()) return found->second;

    // Link-time optimization mixes languages in one unit, and dwz's shared units name none.
    language_ = declaration_of(source).unit->summary().language;
    if (language_ == Language::kUnstated) language_ = entry.unit->summary().language;
    std::string linkage = linkage_name(source);
    bool is_rust = language_ == Language::kRust && !symbols::rust_hash(linkage).empty();
    bool has_cryptic_symbols = language_ == Language::kFortran || language_ == Language::kAda ||
                               language_ == Language::kObjectiveC;
    std::string name =
        is_rust ? completed_rust_name(source, demangle(linkage)) : qualified_name(source);
    return known[source.offset] = {
               strings_.intern(symbols::shortened(std::move(name))), declaration_file(source),
               is_rust || (has_cryptic_symbols && !source.find(Attribute::kArtificial))};
}

Index Names::symbol(const Entry& function) {
    std::string linkage = linkage_name(function);
    return linkage.empty() ? this->function(function).name : strings_.intern(linkage);
}

/// GCC does not say where a lambda's function is declared, but it does for the scopes around it.
Index Names::declaration_file(Entry entry) {
    for (int i = 0; i < kMaxHops && entry && entry.tag() != Tag::kNamespace; i++) {
        // The number counts in the unit that holds the attribute, which dwz and LTO make another.
        auto [unit, number] = inherited(entry, Attribute::kDeclarationFile);
        if (number) return file(*unit, number.number);
        entry = parent_of(declaration_of(entry));
    }
    return 0;
}

const Scopes& Names::scopes_of(Unit& unit) {
    std::optional<Scopes>& scopes = units_[&unit].scopes;
    return scopes ? *scopes : scopes.emplace(unit);
}

std::string Names::qualified_name(const Entry& entry) {
    if (entry.tag() == Tag::kFunction && language_ != Language::kFortran) {
        std::string linkage = linkage_name(entry);
        if (symbols::is_mangled(linkage)) return demangle(linkage);
    }
    // GCC gives no linkage name to a function that only its own file can call.
    Entry declaration = declaration_of(entry);
    HashMap<uint64_t, std::string>& known = units_[declaration.unit].qualified;
    auto [found, added] = known.try_emplace(declaration.offset);
    if (!added || depth_ == kMaxHops) return found->second;
    depth_++;
    std::string name = symbols::shortened(name_in_scope(declaration));
    depth_--;
    return known[declaration.offset] = name;
}

std::string Names::name_in_scope(const Entry& declaration) {
    if (language_ == Language::kAda)
        return symbols::decode_ada(inherited_text(declaration, Attribute::kName));
    std::string name = unqualified_name(declaration);
    Entry parent = parent_of(declaration);
    // Clang's modules are no scopes.
    bool has_scope = parent && (parent.tag() != Tag::kModule || language_ == Language::kFortran);
    return has_scope && !name.empty() ? qualified_name(parent) + "::" + name : name;
}

/// A number tells it from others of its scope that would read the same.
std::string Names::unqualified_name(const Entry& declaration) {
    HashMap<uint64_t, std::string>& known = units_[declaration.unit].unqualified;
    if (auto found = known.find(declaration.offset); found != known.end()) return found->second;
    std::vector<Entry> namesakes = scopes_of(*declaration.unit).namesakes_of(declaration);
    // A parameter's type may lead back to one of them, which must not start this loop again.
    for (const Entry& namesake : namesakes)
        known[namesake.offset] = inherited_text(namesake, Attribute::kName);
    HashMap<std::string, uint32_t> counts;
    for (const Entry& namesake : namesakes) {
        std::string name = symbols::shortened(unnumbered_name(namesake));
        uint32_t number = ++counts[name];
        if (name == "{lambda}" || name == "{unnamed}") {
            name.insert(name.size() - 1, format("#{}", number));
        } else if (number > 1 && !name.empty()) {
            name += format("#{}", number);
        }
        known[namesake.offset] = std::move(name);
    }
    return known[declaration.offset];
}

std::string Names::unnumbered_name(const Entry& declaration) {
    std::string name = inherited_text(declaration, Attribute::kName);
    if (declaration.tag() == Tag::kFunction || declaration.tag() == Tag::kInlinedCall) {
        // An external function without a linkage name is `main`, or has C's linkage.
        bool can_be_overloaded = language_ == Language::kCpp && !name.empty() &&
                                 (!declaration.find(Attribute::kExternal) ||
                                  declaration.find(Attribute::kObjectPointer));
        if (!can_be_overloaded || !scopes_of(*declaration.unit).has_parameters()) return name;
        // GCC lists no parameters in the stub of a class that it has moved to a type unit.
        if (!declaration.has_children() && parent_of(declaration).find(Attribute::kSignature))
            return name;
        return name +
               parameter_list(declaration, [&](const Entry& type) { return qualified_name(type); });
    }
    if (!name.empty()) return name;
    if (declaration.tag() == Tag::kNamespace) return "(anonymous namespace)";
    return is_closure(declaration) ? "{lambda}" : "{unnamed}";
}

/// Rust's older mangling calls every closure "{{closure}}", and leaves out generic arguments. Only
/// its hash tells such functions apart, but the entries have both.
std::string Names::completed_rust_name(const Entry& function, std::string name) {
    constexpr std::string_view kClosure = "{{closure}}";
    std::string own = inherited_text(function, Attribute::kName);
    size_t arguments = std::min(own.find('<'), own.size());
    // The few symbols that have arguments, such as drop_in_place's, do not number closures either.
    if (size_t last = name.find("::" + own.substr(0, arguments) + "<");
        last != std::string::npos && arguments != own.size() && name.ends_with('>'))
        name.resize(name.find('<', last));
    Entry scope = name.find(kClosure) != std::string::npos ? declaration_of(function) : Entry{};
    for (int i = 0; i < kMaxHops && scope; i++, scope = parent_of(scope)) {
        std::string part = inherited_text(scope, Attribute::kName);
        size_t place = name.rfind(kClosure);
        if (place != std::string::npos && part.starts_with('{') && !part.starts_with("{impl#"))
            name.replace(place, kClosure.size(), part.substr(0, part.find('<')));
    }
    return name + own.substr(arguments);
}

const LineProgram& Names::line_program(Unit& unit) {
    std::optional<LineProgram>& lines = units_[&unit.skeleton()].lines;
    return lines ? *lines : lines.emplace(unit.skeleton());
}

Index Names::file(Unit& unit, uint64_t number) {
    auto [found, added] = units_[&unit.skeleton()].files.try_emplace(number);
    if (added) found->second = strings_.intern(line_program(unit).path(number));
    return found->second;
}

}  // namespace sonde::debuginfo::dwarf
