#include "runtimes/python/code.hpp"

#include "runtimes/python/objects.hpp"

namespace sonde::runtimes::python {

tracking::MixedFrame frame_named(std::string name) {
    return {.script = std::make_shared<tracking::Script>(
                tracking::Script{{.name = std::move(name), .language = std::string(kLanguage)}})};
}

CodeIdentity CodeIdentity::read(Memory& memory, const Layout& layout, Address address) {
    CodeIdentity identity{address,
                          memory.fields(address + layout.code_first_line, layout.code_extent())};
    if (layout.has_code_versions() || identity.fields.bytes.empty()) return identity;
    Address name = identity.fields.at(layout.code_name - layout.code_first_line);
    Address file = identity.fields.at(layout.code_file - layout.code_first_line);
    uint64_t length = memory.word(file + layout.string_length);
    Fields end = memory.fields(file + layout.ascii_content + length - 2 * kWord, 2 * kWord);
    identity.strings = {memory.word(name + layout.string_hash), length, end.at(0), end.at(kWord)};
    return identity;
}

std::shared_ptr<tracking::Script> CodeCache::script_for(journal::ScriptEvent description) {
    std::string key = format("{}:{} {}{}{}", description.line, description.column, description.name,
                             '\0', description.file);
    std::shared_ptr<tracking::Script>& script = scripts_[key];
    if (script) return script;
    size_ += 2 * key.size() + sizeof *script;
    return script = std::make_shared<tracking::Script>(tracking::Script{std::move(description)});
}

std::shared_ptr<Code> CodeCache::read(Memory& memory, const CodeIdentity& identity) {
    auto field = [&](uint32_t offset) {
        return identity.fields.at(offset - layout_.code_first_line);
    };
    Objects objects(memory, layout_);
    auto name = objects.string(field(layout_.code_shown_name));
    auto file = objects.string(field(layout_.code_file));
    auto lines = name && file ? objects.bytes(field(layout_.code_lines)) : std::nullopt;
    if (!lines) return nullptr;
    auto first_line = identity.fields.at<int32_t>(0);
    auto code = std::make_shared<Code>(Code{.lines = {layout_.minor, *lines, first_line}});
    size_ += sizeof(Entry) + sizeof(Code) + layout_.code_extent() + code->lines.memory_size();
    // From 3.13 on, this code checks the result of a class's own __init__.
    if (name == "__init__" && file == name) return code;
    code->script = script_for({.name = *std::move(name),
                               .file = *std::move(file),
                               .language = std::string(kLanguage),
                               .line = static_cast<uint32_t>(std::max(first_line, 0)),
                               .column = code->lines.first_column()});
    return code;
}

std::shared_ptr<Code> CodeCache::find(Memory& memory, const CodeIdentity& identity) {
    constexpr size_t kMostBytesKept = 32 * kMiB;
    if (auto known = entries_.find(identity.address);
        known != entries_.end() && known->second.identity == identity)
        return known->second.code;
    if (size_ > kMostBytesKept) {
        entries_ = {};
        scripts_ = {};
        size_ = 0;
    }
    std::shared_ptr<Code> code = read(memory, identity);
    if (code) entries_[identity.address] = {identity, code};
    return code;
}

}  // namespace sonde::runtimes::python
