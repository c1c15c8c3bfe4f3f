#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "symbols/expansion.hpp"
#include "symbols/languages.hpp"

namespace sonde::symbols {
namespace {

/// Follows the grammar in "Name Mangling" of D's specification, dlang.org/spec/abi.html. Each
/// method reads the production of its name, and appends it to `out_`. LLVM's demangler for D reads
/// neither templates nor functions, and the time that binutils' takes has no bound.
class DDemangler {
public:
    explicit DDemangler(std::string_view symbol) : text_(symbol) {}

    std::optional<std::string> run() {
        take("_D");
        qualified_name(true);
        return has_failed_ ? std::nullopt : std::optional(std::move(out_));
    }

private:
    using Production = void (DDemangler::*)();
    /// Its code, and its text.
    using Keyword = std::pair<const char*, const char*>;

    static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
    static bool is_calling_convention(char letter) {
        return std::string_view("FUWRY").find(letter) != std::string_view::npos;
    }

    char peek() const { return !has_failed_ && at_ < text_.size() ? text_[at_] : '\0'; }

    char next() {
        char letter = peek();
        spend(1);
        has_failed_ = has_failed_ || letter == '\0';
        at_ += has_failed_ ? 0 : 1;
        return letter;
    }

    bool take(std::string_view word) {
        if (has_failed_ || !text_.substr(at_).starts_with(word)) return false;
        at_ += word.size();
        spend(word.size());
        return true;
    }

    std::string_view take_while(std::string_view letters) {
        return take_bytes(std::min(text_.find_first_not_of(letters, at_), text_.size()) - at_);
    }

    std::string_view take_bytes(size_t size) {
        spend(size);
        has_failed_ = has_failed_ || size > text_.size() - at_;
        return has_failed_ ? "" : text_.substr(std::exchange(at_, at_ + size), size);
    }

    /// References to earlier parts let a short name expand without end.
    void spend(size_t steps) {
        steps_left_ -= std::min(steps, steps_left_);
        has_failed_ = has_failed_ || steps_left_ == 0;
    }

    size_t number() {
        size_t value = 0;
        has_failed_ = has_failed_ || !is_digit(peek());
        while (is_digit(peek())) value = std::min(value * 10 + (next() - '0'), text_.size());
        return value;
    }

    /// All recursion passes through here.
    void nested(Production production) {
        constexpr int kMaxDepth = 128;
        has_failed_ = has_failed_ || depth_ == kMaxDepth;
        if (has_failed_) return;
        depth_++;
        (this->*production)();
        depth_--;
    }

    void wrapped(const char* before, Production production, const char* after) {
        out_ += before;
        nested(production);
        out_ += after;
    }

    /// Returns the text of a production, and does not append it.
    std::string apart(Production production) {
        std::string outer = std::exchange(out_, {});
        nested(production);
        return std::exchange(out_, std::move(outer));
    }

    /// The place that the reference here means, and the place after the reference. It is "Q" and a
    /// distance in base 26, whose last digit is in lower case.
    std::pair<size_t, size_t> reference() const {
        size_t distance = 0;
        for (size_t i = at_ + 1; peek() == 'Q' && i < text_.size() && distance <= at_; i++) {
            bool is_last = text_[i] >= 'a';
            distance = distance * 26 + static_cast<uint8_t>(text_[i] - (is_last ? 'a' : 'A'));
            if (is_last && distance != 0 && distance <= at_) return {at_ - distance, i + 1};
            if (is_last || i > at_ + 8) break;
        }
        return {at_, at_};
    }

    /// The next letter, or else the one that a reference here means.
    char resolved() const { return peek() == 'Q' ? text_[reference().first] : peek(); }

    bool follow_reference(Production production) {
        auto [target, after] = reference();
        if (target == at_) return false;
        at_ = target;
        nested(production);
        at_ = after;
        return true;
    }

    bool is_at_symbol_name() const { return is_digit(resolved()) || peek() == '_'; }

    void type_name() { qualified_name(false); }

    void qualified_name(bool is_whole_symbol) {
        const char* separator = "";
        do {
            // An anonymous scope.
            if (take("0")) continue;
            wrapped(std::exchange(separator, "."), &DDemangler::symbol_name, "");
            if (peek() != 'M' && !is_calling_convention(resolved())) continue;
            // In a type, these letters may also begin whatever follows it.
            size_t before = at_;
            std::string signature = apart(&DDemangler::signature);
            if (is_whole_symbol || is_at_symbol_name()) {
                out_ += signature;
            } else {
                at_ = before;
                has_failed_ = steps_left_ == 0;
            }
        } while (is_at_symbol_name());
    }

    void symbol_name() {
        if (follow_reference(&DDemangler::symbol_name)) return;
        if (take("__T") || take("__U")) {
            nested(&DDemangler::symbol_name);
            out_ += "!(";
            for (const char* separator = ""; !has_failed_ && !take("Z"); separator = ", ")
                wrapped(separator, &DDemangler::template_argument, "");
            out_ += ')';
            return;
        }
        std::string_view name = take_bytes(number());
        out_ += name == "__ctor" ? "this" : name == "__dtor" ? "~this" : name;
    }

    void symbol() {
        bool is_mangled_in_full = take("_D");
        qualified_name(is_mangled_in_full);
        if (is_mangled_in_full && !has_result_ && !take("Z")) apart(&DDemangler::type);
        has_result_ = false;
    }

    void template_argument() {
        take("H");  // It matches a specialization.
        switch (next()) {
            case 'T': return type();
            case 'S': return symbol();
            case 'X': out_ += take_bytes(number()); return;
            case 'V': {
                char kind = resolved();
                std::string type = apart(&DDemangler::type);
                if (peek() == 'S') out_ += type;
                return value_of_kind(kind);
            }
            default: has_failed_ = true;
        }
    }

    void value() { value_of_kind('\0'); }

    /// `kind` is the first letter of its type.
    void value_of_kind(char kind) {
        constexpr std::string_view kDigits = "0123456789";
        switch (char letter = next()) {
            case 'n': out_ += "null"; return;
            case 'N': out_ += '-'; [[fallthrough]];
            case 'i': {
                std::string_view digits = take_while(kDigits);
                out_ += kind != 'b' ? digits : digits == "0" ? "false" : "true";
                if (kind == 'h' || kind == 't' || kind == 'k' || kind == 'm') out_ += 'u';
                if (kind == 'l' || kind == 'm') out_ += 'L';
                return;
            }
            case 'e': out_.append("0x").append(take_while("0123456789ABCDEFINP")); return;
            case 'a':
            case 'w':
            case 'd': return string_value();
            case 'f': return symbol();
            case 'A':
            case 'S': {
                size_t count = number() * (kind == 'H' ? 2 : 1);
                out_ += letter == 'A' ? '[' : '(';
                for (size_t i = 0; i < count && !has_failed_; i++)
                    wrapped(i == 0 ? "" : ", ", &DDemangler::value, "");
                out_ += letter == 'A' ? ']' : ')';
                return;
            }
            default: has_failed_ = true;
        }
    }

    void string_value() {
        size_t size = number();
        take("_");
        out_.append("\"").append(printable(as_text(from_hex(take_bytes(2 * size))))).append("\"");
    }

    std::string modifiers() {
        std::string words;
        if (take("y")) words += " immutable";
        if (take("O")) words += " shared";
        if (take("Ng")) words += " inout";
        if (take("x")) words += " const";
        return words;
    }

    /// The parameters of a function that is a symbol or a scope.
    void signature() {
        take("M");  // It has a `this`.
        std::string of_this = modifiers();
        bool is_reference = follow_reference(&DDemangler::parameters);
        if (!is_reference) parameters();
        has_result_ = is_reference;
        out_ += of_this;
    }

    /// Reads what precedes the parameters of a function's type, and returns its attributes.
    std::string attributes() {
        constexpr std::array<Keyword, 10> kAttributes{{{"Na", " pure"},
                                                       {"Nb", " nothrow"},
                                                       {"Nc", " ref"},
                                                       {"Nd", " @property"},
                                                       {"Ne", " @trusted"},
                                                       {"Nf", " @safe"},
                                                       {"Ni", " @nogc"},
                                                       {"Nj", " return"},
                                                       {"Nl", " scope"},
                                                       {"Nm", " @live"}}};
        has_failed_ = !is_calling_convention(next()) || has_failed_;
        std::string words;
        for (size_t before = SIZE_MAX; std::exchange(before, at_) != at_;) {
            for (auto [code, word] : kAttributes) words += take(code) ? word : "";
        }
        return words;
    }

    /// A function cannot be overloaded by its own attributes, so they are left out.
    void parameters() {
        attributes();
        parameter_list();
    }

    void parameter_list() {
        constexpr std::array<Keyword, 7> kStorages{{{"M", "scope "},
                                                    {"Nk", "return "},
                                                    {"M", "scope "},
                                                    {"I", "in "},
                                                    {"J", "out "},
                                                    {"K", "ref "},
                                                    {"L", "lazy "}}};
        out_ += '(';
        for (const char* separator = ""; !has_failed_ && !take("Z"); separator = ", ") {
            if (peek() == 'X' || peek() == 'Y') {
                out_.append(next() == 'Y' ? separator : "").append("...");
                break;
            }
            out_ += separator;
            for (auto [code, word] : kStorages) out_ += take(code) ? word : "";
            nested(&DDemangler::type);
        }
        out_ += ')';
    }

    void function_type() {
        if (follow_reference(&DDemangler::function_type)) return;
        std::string words = attributes();
        std::string list = apart(&DDemangler::parameter_list);
        nested(&DDemangler::type);
        out_.append(list).append(words);
    }

    void type() {
        // By their letters, from "a".
        constexpr std::array kBasicTypes{
            "char",   "bool",    "creal", "double", "real",  "float",        "byte",   "ubyte",
            "int",    "ireal",   "uint",  "long",   "ulong", "typeof(null)", "ifloat", "idouble",
            "cfloat", "cdouble", "short", "ushort", "wchar", "void",         "dchar"};
        constexpr Production kType = &DDemangler::type;
        if (follow_reference(kType)) return;
        if (is_calling_convention(peek()))
            return wrapped("", &DDemangler::function_type, " function");
        if (take("Ng")) return wrapped("inout(", kType, ")");
        if (take("Nh")) return wrapped("__vector(", kType, ")");
        if (take("Nn")) return out_.append("noreturn"), void();
        switch (char letter = next()) {
            case 'x': return wrapped("const(", kType, ")");
            case 'y': return wrapped("immutable(", kType, ")");
            case 'O': return wrapped("shared(", kType, ")");
            case 'A': return wrapped("", kType, "[]");
            case 'P': return wrapped("", kType, is_calling_convention(resolved()) ? "" : "*");
            case 'B': out_ += "Tuple!"; return parameter_list();
            case 'z': out_ += next() == 'i' ? "cent" : "ucent"; return;
            case 'G':
            case 'H': {
                std::string index(letter == 'G' ? take_while("0123456789") : apart(kType));
                wrapped("", kType, "[");
                out_.append(index).append("]");
                return;
            }
            case 'D': {
                std::string of_context = modifiers();
                wrapped("", &DDemangler::function_type, " delegate");
                out_ += of_context;
                return;
            }
            case 'C':
            case 'E':
            case 'S':
            case 'T': return type_name();
            default:
                has_failed_ = has_failed_ || letter < 'a' || letter > 'w';
                if (!has_failed_) out_ += kBasicTypes[letter - 'a'];
        }
    }

    std::string_view text_;
    size_t at_ = 0;
    std::string out_;
    bool has_failed_ = false;
    /// The last signature was a reference to a whole function type, so no result type follows.
    bool has_result_ = false;
    int depth_ = 0;
    size_t steps_left_ = static_cast<size_t>(kMaxExpandedSize);
};

}  // namespace

std::optional<std::string> demangle_d(std::string_view name) {
    if (name == "_Dmain") return "D main";
    if (size_t target = name.find("_D", 2); name.starts_with("_DTi") && target < name.size()) {
        auto text =
            name.substr(target).starts_with("_DT") ? std::nullopt : demangle_d(name.substr(target));
        return text ? std::optional("thunk to " + *text) : std::nullopt;
    }
    if (name.size() < 3 || !name.starts_with("_D") || name[2] < '1' || name[2] > '9')
        return std::nullopt;
    // GCC's copies of a function have a suffix.
    size_t dot = std::min(name.find('.'), name.size());
    auto text = DDemangler(name.substr(0, dot)).run();
    if (text) *text += name.substr(dot);
    return text;
}

}  // namespace sonde::symbols
