#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.hpp"
#include "symbols/expansion.hpp"

namespace sonde::symbols {
namespace {

/// Follows the grammar of the Itanium C++ ABI, section 5.1, and keeps only sizes. Each function
/// skips the production that it is named after.
class ItaniumMeasure {
public:
    /// A repeated type of over `largest_repeat` bytes is left out.
    ItaniumMeasure(std::string_view name, double largest_repeat)
        : text_(name), largest_repeat_(largest_repeat) {}

    /// Nothing if the name has something that is not known here.
    std::optional<double> expanded_size() {
        expect("_Z");
        encoding();
        if (!is_ok_ || !(peek() == 0 || peek() == '.')) return std::nullopt;
        return size_since({}).bytes;
    }

    /// The name with an ellipsis, "z", for each type that was left out.
    std::string shortened() const {
        std::string name(text_);
        for (auto gap = gaps_.rbegin(); gap != gaps_.rend(); ++gap)
            name.replace(gap->first, gap->second, 1, 'z');
        return name;
    }

private:
    struct Size {
        double bytes = 0;
        /// What a template's parameter stands for depends on where it is printed.
        double parameters = 0;
    };

    char peek(size_t ahead = 0) const {
        return is_ok_ && next_ + ahead < text_.size() ? text_[next_ + ahead] : '\0';
    }
    bool sees(std::string_view letters, size_t ahead = 0) const {
        return letters.find(peek(ahead)) != std::string_view::npos;
    }
    bool sees_digit(size_t ahead = 0) const { return sees("0123456789", ahead); }
    bool take(std::string_view word) {
        bool is_there = is_ok_ && text_.substr(next_).starts_with(word);
        if (is_there) next_ += word.size();
        return is_there;
    }
    bool take_one_of(std::string_view letters) { return sees(letters) && skip(1); }
    /// `codes` has two letters and a space for each.
    bool take_code(std::string_view codes) {
        for (size_t i = 0; i < codes.size(); i += 3) {
            if (take(codes.substr(i, 2))) return true;
        }
        return false;
    }
    bool skip(size_t size) {
        is_ok_ = is_ok_ && size <= text_.size() - next_;
        if (is_ok_) next_ += size;
        return is_ok_;
    }
    void expect(std::string_view word) { is_ok_ = take(word); }
    std::string_view take_all_of(std::string_view letters) {
        size_t start = next_;
        while (take_one_of(letters)) {
        }
        return text_.substr(start, next_ - start);
    }
    std::string_view digits() { return take_all_of("0123456789"); }
    void number_and_underscore() {
        take("n");
        digits();
        expect("_");
    }

    using Production = void (ItaniumMeasure::*)();
    /// Returns how many there were before the "E".
    double list_of(Production item) {
        double count = 0;
        for (; is_ok_ && !take("E"); count++) (this->*item)();
        return count;
    }
    /// Every cycle of the grammar goes through this, which bounds the stack and the time.
    void nested(Production production) {
        constexpr int kMaxDepth = 512;
        is_ok_ = is_ok_ && depth_ < kMaxDepth && ++steps_ < 8 * text_.size();
        depth_++;
        if (is_ok_) (this->*production)();
        depth_--;
    }

    Size here() const { return {static_cast<double>(next_) + added_.bytes, added_.parameters}; }
    Size size_since(Size start) const {
        return {here().bytes - start.bytes, here().parameters - start.parameters};
    }
    double printed(Size size) const { return size.bytes + size.parameters * largest_argument_; }
    void add(Size size, double times = 1) {
        // Far beyond the limit, and yet exact and finite in every sum.
        constexpr double kCeiling = 1e10;
        added_.bytes += std::min(size.bytes * times, kCeiling);
        added_.parameters += std::min(size.parameters * times, kCeiling);
    }
    void remember(Size start) { substitutions_.push_back(size_since(start)); }
    void pack_expansion(Production pattern) {
        Size start = here();
        (this->*pattern)();
        // A parameter counts as its whole pack already, so only the rest repeats.
        add({size_since(start).bytes}, longest_pack_);
    }

    void encoding() { nested(&ItaniumMeasure::plain_encoding); }
    void plain_encoding() {
        if (sees("TG")) return special_name();
        Size start = here();
        double outer_argument = largest_argument_;
        name(true);
        while (peek() != 0 && !sees("E.")) take("Q") ? expression() : type();
        add({size_since(start).parameters}, largest_argument_);
        added_.parameters = start.parameters;
        largest_argument_ = outer_argument;
    }

    void special_name() {
        auto call_offset = [&] {
            if (!take("h") && take("v")) number_and_underscore();
            number_and_underscore();
        };
        if (take_code("TV TT TI TS")) return type();
        if (take_code("TH TW GV")) return name(false);
        if (take("GTt") || take("GTn") || take("GA")) return encoding();
        if (take("GR")) {
            name(false);
            take_all_of("0123456789_");
        } else if (take("TC")) {
            type();
            number_and_underscore();
            type();
        } else {
            expect("T");
            if (take("c")) call_offset();
            call_offset();
            encoding();
        }
    }

    /// The parameters in a signature stand for the arguments of the name that `is_of_function`.
    void name(bool is_of_function) {
        Size start = here();
        if (take("N")) return nested_name(is_of_function);
        while (take("Z")) {
            encoding();
            expect("E");
            if (take("s")) return discriminator();
            if (take("d")) number_and_underscore();
            if (peek() == 'Z') continue;
            name(is_of_function);
            return discriminator();
        }
        if (!take("St") && peek() == 'S') {
            substitution();
        } else {
            unqualified_name();
            if (peek() == 'I') remember(start);
        }
        template_arguments(is_of_function);
    }

    void nested_name(bool is_of_function) {
        take_all_of("rVKROH");
        for (Size start = here(); is_ok_ && !take("E");) {
            if (take("M") || take("St")) continue;
            if (peek() == 'S') {
                substitution();
                continue;
            }
            if (take_code("Dt DT")) {
                list_of(&ItaniumMeasure::expression);
            } else if (peek() == 'I') {
                template_arguments(is_of_function);
            } else {
                peek() == 'T' ? template_parameter() : unqualified_name();
            }
            if (peek() != 'E') remember(start);
        }
    }

    void discriminator() {
        if (peek() != '_' || !(sees_digit(1) || (peek(1) == '_' && sees_digit(2)))) return;
        take("__") ? number_and_underscore() : static_cast<void>(skip(2));
    }

    void source_name() { skip(parse_number(digits()).value_or(UINT64_MAX)); }

    void unqualified_name() {
        bool is_local = take("L");
        if (sees_digit() || take("li")) {
            source_name();
            if (is_local) discriminator();
        } else if (take("Ut")) {
            number_and_underscore();
        } else if (take("Ul")) {
            list_of(&ItaniumMeasure::template_argument);
            number_and_underscore();
        } else if (take("DC")) {
            list_of(&ItaniumMeasure::source_name);
        } else if (take("cv") || (take("CI") && skip(1))) {
            type();
        } else {
            skip(2);  // A constructor, a destructor or an operator.
        }
        while (take("B")) source_name();
    }

    /// Returns the size of what it repeats.
    Size substitution() {
        constexpr int kBase = 36;
        expect("S");
        if (take_one_of("absiod")) return {};
        std::string_view number = take_all_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        uint64_t index = number.empty() ? 0 : parse_number(number, kBase).value_or(UINT32_MAX) + 1;
        is_ok_ = take("_") && index < substitutions_.size();
        Size size = is_ok_ ? substitutions_[index] : Size{};
        add(size);
        return size;
    }

    void template_parameter() {
        expect("T");
        if (take("L")) number_and_underscore();
        number_and_underscore();
        added_.parameters++;
    }

    /// If there are any.
    void template_arguments(bool are_of_function = false) {
        if (!take("I")) return;
        double largest = 0;
        while (is_ok_ && !take("E")) {
            Size start = here();
            template_argument();
            largest = std::max(largest, printed(size_since(start)));
        }
        if (are_of_function) largest_argument_ = std::max(largest_argument_, largest);
    }

    void template_argument() { nested(&ItaniumMeasure::plain_template_argument); }
    void plain_template_argument() {
        // Declarations of parameters stand among the arguments.
        if (take("Ty")) return;
        if (take("Tp")) return template_argument();
        if (take("Tk")) return name(false);
        if (take("Tn")) return type();
        if (peek() == 'L' || take("Q")) return expression();
        if (take("X")) {
            list_of(&ItaniumMeasure::expression);
        } else if (take_one_of("JI") || take("Tt")) {
            double count = list_of(&ItaniumMeasure::template_argument);
            longest_pack_ = std::max(longest_pack_, count);
        } else {
            type();
        }
    }

    void type() { nested(&ItaniumMeasure::plain_type); }
    void plain_type() {
        if (take_one_of("vwbcahstijlmxynofdegz") || take_code("Dd De Df Dh Di Ds Du Da Dc Dn"))
            return;
        if (take_code("DF DB DU")) {
            digits();
            skip(1);
            return;
        }
        Size start = here();
        if (peek() == 'S' && peek(1) != 't') {
            size_t first = next_;
            Size repeated = substitution();
            if (peek() != 'I') {
                if (printed(repeated) <= largest_repeat_) return;
                added_ = {start.bytes - static_cast<double>(first), start.parameters};
                gaps_.emplace_back(first, next_ - first);
                return;
            }
            template_arguments();
        } else if (peek() == 'T' && !sees("sue", 1)) {
            template_parameter();
            if (peek() == 'I') remember(start);
            template_arguments();
        } else {
            compound_type();
        }
        remember(start);
    }

    void compound_type() {
        bool is_qualified = !take_all_of("rVK").empty();
        if (take("DO")) list_of(&ItaniumMeasure::expression);
        if (take("Dw")) list_of(&ItaniumMeasure::type);
        take("Do");
        take("Dx");
        if (take("F")) {
            take("Y");
            while (is_ok_ && !take("E") && !take_code("RE OE")) type();
        } else if (is_qualified || take_one_of("PROCG")) {
            type();
        } else if (take("M")) {
            type();
            type();
        } else if (take("A") || take("Dv_") || take("Dv")) {
            if (digits().empty() && peek() != '_') expression();
            expect("_");
            type();
        } else if (take("Dp")) {
            pack_expansion(&ItaniumMeasure::type);
        } else if (take_code("Dt DT")) {
            list_of(&ItaniumMeasure::expression);
        } else if (sees("uU") && sees_digit(1)) {
            bool is_qualifier = peek() == 'U';
            skip(1);
            simple_name();
            if (is_qualifier) type();
        } else {
            take_code("Ts Tu Te");
            name(false);
        }
    }

    void simple_name() {
        if (take("dn") && !sees_digit()) return type();
        take("on");
        unqualified_name();
        template_arguments();
    }

    /// What follows "sr". Compilers have written the scope in two ways that begin alike.
    void scoped_name() {
        if (sees_digit()) {
            ItaniumMeasure trial = *this;
            while (trial.sees_digit()) trial.simple_name();
            steps_ = trial.steps_ + substitutions_.size() / 8;
            if (trial.take("E") &&
                (trial.sees_digit() || (trial.sees("od") && trial.sees("n", 1)))) {
                *this = std::move(trial);
                return simple_name();
            }
        }
        type();
        simple_name();
    }

    void literal() {
        if (take("_Z") || take("Z")) {
            encoding();
        } else {
            type();
            take_all_of("0123456789abcdefn_");
        }
        expect("E");
    }

    void expression() { nested(&ItaniumMeasure::plain_expression); }
    void plain_expression() {
        if (take("L")) return literal();
        if (take("sr")) return scoped_name();
        if (take("sp")) return pack_expansion(&ItaniumMeasure::expression);
        if (take_code("st at ti")) return type();
        if (take("tr") || take("fpT")) return;
        if (sees_digit() || (sees("od") && peek(1) == 'n')) return simple_name();
        if (peek() == 'T') {
            template_parameter();
            return template_arguments();
        }
        if (take("fp") || (sees_digit(2) && take("fL"))) {
            take_all_of("0123456789prVK");
            return expect("_");
        }
        if (take("sP") || (sees_digit(1) && take("u") && (source_name(), true))) {
            list_of(&ItaniumMeasure::template_argument);
            return;
        }
        operation();
    }

    void operation() {
        auto operands = [&](int count) {
            for (int i = 0; i < count; i++) expression();
        };
        bool is_list = take_code("cl il");
        if (!is_list && take_code("nw na")) {
            while (is_ok_ && !take("_")) expression();
            type();
            if (!take("pi") && peek() != 'E') return expression();
            is_list = true;
        } else if (!is_list && take("tl")) {
            type();
            is_list = true;
        } else if (!is_list && take_code("cv dc sc cc rc")) {
            type();
            if (!take("_")) return expression();
            is_list = true;
        }
        if (is_list) return static_cast<void>(list_of(&ItaniumMeasure::expression));
        if (take("pp_") || take("mm_") ||
            take_code("ps ng ad de co nt pp mm dl da te sz az nx tw sZ gs aw") ||
            (take_code("fl fr") && skip(2)))
            return operands(1);
        if (take_code("qu dX")) return operands(3);
        take_code("fL fR");
        skip(2);
        operands(2);
    }

    std::string_view text_;
    double largest_repeat_;
    size_t next_ = 0;
    bool is_ok_ = true;
    int depth_ = 0;
    size_t steps_ = 0;
    /// What references have added to the bytes read.
    Size added_;
    std::vector<Size> substitutions_;
    double largest_argument_ = 0;
    double longest_pack_ = 0;
    /// The starts and lengths of what is left out.
    std::vector<std::pair<size_t, size_t>> gaps_;
};

/// For a name whose grammar is not known: each reference ends in "_", and at most doubles it.
double worst_expanded_size(std::string_view name) {
    auto size = static_cast<double>(name.size());
    for (char letter : name.substr(1)) size *= letter == '_' ? 2 : 1;
    return size;
}

}  // namespace

std::optional<std::string> bounded_itanium_name(std::string_view name) {
    if (static_cast<double>(name.size()) > kMaxExpandedSize) return std::nullopt;
    double size =
        ItaniumMeasure(name, INFINITY).expanded_size().value_or(worst_expanded_size(name));
    if (size <= kMaxExpandedSize) return std::string(name);
    constexpr double kLargestRepeat = 64;
    ItaniumMeasure brief(name, kLargestRepeat);
    if (brief.expanded_size().value_or(INFINITY) > kMaxExpandedSize) return std::nullopt;
    return brief.shortened();
}

}  // namespace sonde::symbols
