#include <gmock/gmock.h>

#include <set>

#include "base/text.hpp"
#include "formats/text/names/names.hpp"

namespace sonde {
namespace {

using NamePairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// Each pair is a full name, and the short one that it must have among the others.
void expect_short_names(NamePairs pairs) {
    std::vector<std::string_view> full;
    std::vector<std::string> expected;
    for (auto [name, brief] : pairs) {
        full.push_back(name);
        expected.emplace_back(brief);
    }
    EXPECT_EQ(formats::short_names(full), expected);
}

TEST(ShortNames, AloneAFunctionHasOnlyItsScopesAndItsName) {
    for (auto pair : NamePairs{
             {"std::pair<int, int>* std::f<a<b>, c>(int (*)(), d) const", "std::f"},
             {"bool std::operator< <char>(a const&, a const&)", "std::operator<"},
             {"bool std::operator<<char>(a const&, a const&)", "std::operator<"},
             {"a& std::operator<<<char>(a&, char)", "std::operator<<"},
             {"a::f(int) const@plt", "a::f@plt"},
             {"a::operator>>(int)", "a::operator>>"},
             {"a::operator/=(a const&) &", "a::operator/="},
             {"a<b>::operator->() const", "a::operator->"},
             {"a<b>::operator unsigned long() const", "a::operator unsigned long"},
             {"operator new[](unsigned long)", "operator new[]"},
             {"a<b>::~a()", "a::~a"},
             {"my_operator<int>::operators(int)", "my_operator::operators"},
             {"(anonymous namespace)::f[abi:cxx11](int) [clone .cold]", "f"},
             {"parse(char const*) [json.cpp]", "parse [json.cpp]"},
             {"a::f(int) [same code as a::g<b>(int)]", "a::f [same code as a::g]"},
             {"non-virtual thunk to a::f(int)", "non-virtual thunk to a::f"},
             {"a::f() const::{lambda(int)#1}::operator()(int) const",
              "a::f::{lambda#1}::operator()"},
             {"main::Local::run()#2", "main::Local::run#2"},
             {"decltype (g(x)) a::f<int>(int)", "a::f"},
             {"std::enable_if<(1)<(2), void>::type f<int>(int)", "f"},
             {"void a::f<b<c, d<... [0123456789abcdef]", "a::f... [0123456789abcdef]"},
             {"`anonymous namespace'::Table<class Row>::find(struct Key const &)", "Table::find"},
             {"main::<lambda_1>::operator()(int) const", "main::<lambda_1>::operator()"},
             {"<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", "<Vec as Drop>::drop"},
             {"core::iter::<impl core::iter::Iterator for core::ops::Range<A>>::next<u32>",
              "core::iter::<impl Iterator for Range>::next"},
             {"<f64>::sin", "f64::sin"},
             {"<app::Table<u8>>::find", "app::Table::find"},
             {"`int __cdecl run(int)'::`2'::Local::find(void)", "run::Local::find"},
             {"app::call::<fn(u8) -> u8>::{closure#0}", "app::call::{closure#0}"},
             {"app::sum [b53386da]", "app::sum"}}) {
        expect_short_names({pair});
        EXPECT_EQ(formats::bare_name(pair.first), pair.second);
    }
}

TEST(ShortNames, OtherLanguagesAndLabelsStayAsTheyAre) {
    for (std::string_view name :
         {"", "main.(*T).run", "main.F[go.shape.int]", "worker (12)", "a::b (12)", "<module>",
          "[cut: no unwind info]", "block (2 levels) in Shop::Cart#total", "<class:Shop::Cart>",
          "Array#<<", "Shop::Cart#<=>", "f.<locals>.g", "int java.lang.String.hashCode()",
          "-[View draw:]", "JS:*run /app/main.js:1:2", "libc.so.6+0x2a1c0", "f(a", "a<b"}) {
        expect_short_names({{name, name}});
        EXPECT_EQ(formats::typed_name(name), name);
    }
}

TEST(ShortNames, ShowWhatTellsInstancesAndOverloadsApart) {
    expect_short_names(
        {{"std::vector<int, std::allocator<int> >::at(unsigned long)", "std::vector<int>::at"},
         {"std::vector<db::Row, std::allocator<db::Row> >::at(unsigned long)",
          "std::vector<Row>::at(unsigned long)"},
         {"std::vector<db::Row, std::allocator<db::Row> >::at(unsigned long) const",
          "std::vector<Row>::at(unsigned long) const"},
         {"std::vector<int, std::allocator<int> >::size() const", "std::vector::size"}});
    expect_short_names({{"f(int)", "f(int)"},
                        {"f(int, db::Row&)", "f(int, Row&)"},
                        {"f()", "f()"},
                        {"f", "f"},
                        {"f(int)", "f(int)"}});
    expect_short_names(
        {{"f(a::Row)", "f(a::Row)"}, {"f(b::Row)", "f(b::Row)"}, {"f(b::Key)", "f(Key)"}});
    expect_short_names(
        {{"void sort<RandomAccessIterator<int>, Comparator<main::{lambda(int)#1}>, long>(int)",
          "sort<…, Comparator<main::{lambda#1}>, …>"},
         {"void sort<RandomAccessIterator<int>, Comparator<main::{lambda(int)#2}>, long>(int)",
          "sort<…, Comparator<main::{lambda#2}>, …>"}});
    expect_short_names({{"f(int)", "f"}, {"f(int) [clone .cold]", "f [clone .cold]"}});
    expect_short_names({{"core::ptr::drop_in_place<alloc::vec::Vec<u8, alloc::alloc::Global>>",
                         "core::ptr::drop_in_place<Vec<u8>>"},
                        {"core::ptr::drop_in_place<alloc::vec::Vec<u32, alloc::alloc::Global>>",
                         "core::ptr::drop_in_place<Vec<u32>>"},
                        {"app::sum [b53386da]", "app::sum [b53386da]"},
                        {"app::sum [0badcafe]", "app::sum [0badcafe]"}});
    expect_short_names(
        {{"long f<int>(int)", "f [#3]"}, {"int f<int>(int)", "f [#2]"}, {"f [#1]", "f [#1]"}});
}

TEST(ShortNames, DifferentNamesNeverReadTheSame) {
    constexpr std::array<std::string_view, 14> kParts{
        "f", "a::", "<", ">", "(", ")", ", ", " ", " const", "int", "{", "}", " [#1]", "operator"};
    // Every sequence of four parts, most of which are malformed.
    std::set<std::string> names{"f"};
    for (int length = 0; length < 4; length++) {
        for (const std::string& name : std::set(names)) {
            for (std::string_view part : kParts) names.insert(name + std::string(part));
        }
    }
    std::vector<std::string> shown =
        formats::short_names(std::vector<std::string_view>(names.begin(), names.end()));
    EXPECT_EQ(std::set(shown.begin(), shown.end()).size(), names.size());
}

TEST(ShortNames, ANameThatIsNestedTooDeeplyIsKept) {
    std::string name;
    for (int i = 0; i < 2000; i++) name += "a<";
    name += std::string(2000, '>') + "::f()";
    expect_short_names({{name, name}});
}

TEST(TypedName, IsSpelledAsInSourceCode) {
    const std::string text =
        "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
    for (const auto& [name, typed] : std::vector<std::pair<std::string, std::string>>{
             {format("std::map<{0}, int, std::less<{0} >, std::allocator<std::pair<{0} const, int> "
                     "> >::at({0} const&)",
                     text),
              "std::map<std::string, int>::at(std::string const&)"},
             {"std::__1::vector<int, std::__1::allocator<int>>::size[abi:ne190107]() const",
              "std::vector<int>::size() const"},
             {"std::vector<int, Pool<int> >::size()", "std::vector<int, Pool<int>>::size()"},
             {"my::vector<int, std::allocator<int> >::f()",
              "my::vector<int, std::allocator<int>>::f()"},
             {"std::set<int, std::greater<int>, std::allocator<int> >::clear()",
              "std::set<int, std::greater<int>>::clear()"},
             {"std::basic_ostream<wchar_t, std::char_traits<wchar_t> >& f<int>(int)",
              "std::wostream& f<int>(int)"},
             {"std::vector<struct Row *,class std::allocator<struct Row *> >::clear(void)",
              "std::vector<Row *>::clear()"},
             {"db::(anonymous namespace)::f(int) [clone .cold]", "db::f(int) [clone .cold]"}})
        EXPECT_EQ(formats::typed_name(name), typed);
}

TEST(FittedName, KeepsTheFunctionsOwnNameLongest) {
    std::string_view name = "shop::db::Table<Customer>::operator/=";
    EXPECT_EQ(formats::fitted_name(name, 37), name);
    EXPECT_EQ(formats::fitted_name(name, 36), "…db::Table<Customer>::operator/=");
    EXPECT_EQ(formats::fitted_name(name, 20), "Table<Cus…operator/=");
    EXPECT_EQ(formats::fitted_name(name, 5), "oper…");
    EXPECT_EQ(formats::fitted_name("/home/zoë/shop/table.cpp:12", 22), "…zoë/shop/table.cpp:12");
}

}  // namespace
}  // namespace sonde
