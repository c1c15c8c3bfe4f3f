#include <utility>

#include "base/text.hpp"
#include "symbols/expansion.hpp"

namespace sonde::symbols {
namespace {

/// Follows the grammar of Rust's v0 mangling and its references, until too much has been read.
/// Each function skips the production that it is named after.
class RustMeasure {
public:
    /// `text` is what follows "_R".
    explicit RustMeasure(std::string_view text) : text_(text) {}

    bool is_bounded() {
        path();
        return is_ok_;
    }

private:
    using Production = void (RustMeasure::*)();

    char peek() const { return is_ok_ && next_ < text_.size() ? text_[next_] : '\0'; }
    void skip(uint64_t size) {
        read_ += static_cast<double>(size);
        is_ok_ = is_ok_ && size <= text_.size() - next_ && read_ <= kMaxExpandedSize;
        if (is_ok_) next_ += size;
    }
    bool take(std::string_view letters) {
        bool is_there = letters.find(peek()) != std::string_view::npos;
        if (is_there) skip(1);
        return is_there;
    }
    void list_of(Production item) {
        while (is_ok_ && !take("E")) (this->*item)();
    }

    uint64_t base_62_number() {
        constexpr std::string_view kDigits =
            "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        if (take("_")) return 0;
        uint64_t number = 0;
        for (; is_ok_ && !take("_"); skip(1))
            number = number * kDigits.size() + kDigits.find(peek());
        return number + 1;
    }

    void identifier() {
        if (take("s")) base_62_number();
        take("u");
        size_t start = next_;
        for (bool is_zero = take("0"); !is_zero && take("0123456789");) {
        }
        auto size = parse_number(text_.substr(start, next_ - start));
        take("_");
        skip(size.value_or(UINT32_MAX));
    }

    /// Reads `production`, here or where a reference points.
    void nested(Production production) {
        constexpr int kMaxDepth = 500;
        is_ok_ = is_ok_ && depth_ < kMaxDepth;
        depth_++;
        if (size_t start = next_; take("B")) {
            uint64_t target = base_62_number();
            is_ok_ = is_ok_ && target < start;
            size_t end = std::exchange(next_, is_ok_ ? target : next_);
            nested(production);
            next_ = end;
        } else if (is_ok_) {
            (this->*production)();
        }
        depth_--;
    }

    void path() { nested(&RustMeasure::plain_path); }
    void plain_path() {
        char kind = peek();
        skip(kind == 'N' ? 2 : 1);
        is_ok_ = is_ok_ && std::string_view("CMXYNI").find(kind) != std::string_view::npos;
        if ((kind == 'M' || kind == 'X') && take("s")) base_62_number();
        if (kind != 'C' && kind != 'Y') path();
        if (kind == 'M' || kind == 'X' || kind == 'Y') type();
        if (kind == 'X' || kind == 'Y') path();
        if (kind == 'C' || kind == 'N') identifier();
        if (kind == 'I') list_of(&RustMeasure::generic_argument);
    }

    void generic_argument() {
        if (lifetime()) return;
        take("K") ? constant() : type();
    }
    bool lifetime() { return take("L") && (base_62_number(), true); }
    void binder() {
        if (take("G")) read_ += static_cast<double>(base_62_number());
    }

    void constant() { nested(&RustMeasure::plain_constant); }
    void plain_constant() {
        if (take("p")) return;
        while (is_ok_ && !take("_")) skip(1);
    }

    void dynamic_trait() {
        path();
        while (take("p")) {
            identifier();
            type();
        }
    }

    void type() { nested(&RustMeasure::plain_type); }
    void plain_type() {
        if (take("abcdefhijlmnopstuvxyz")) return;
        if (take("A")) {
            type();
            constant();
        } else if (take("SRQPO")) {
            lifetime();
            type();
        } else if (take("T")) {
            list_of(&RustMeasure::type);
        } else if (take("F")) {
            binder();
            take("U");
            if (take("K") && !take("C")) identifier();
            list_of(&RustMeasure::type);
            type();
        } else if (take("D")) {
            binder();
            list_of(&RustMeasure::dynamic_trait);
            lifetime();
        } else {
            path();
        }
    }

    std::string_view text_;
    size_t next_ = 0;
    double read_ = 0;
    int depth_ = 0;
    bool is_ok_ = true;
};

}  // namespace

bool is_bounded_rust_name(std::string_view name) {
    return name.starts_with("_R") && RustMeasure(name.substr(2)).is_bounded();
}

}  // namespace sonde::symbols
