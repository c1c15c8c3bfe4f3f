#pragma once

#include <cstdint>

/// The numbers that the reader needs, from chapter 7 of DWARF 5 and from GNU's extensions.
namespace sonde::debuginfo::dwarf {

enum class Tag : uint16_t {
    kNull = 0,  // ends a list of siblings
    kArray = 0x01,
    kClass = 0x02,
    kEnumeration = 0x04,
    kParameter = 0x05,
    kLexicalBlock = 0x0b,
    kPointer = 0x0f,
    kReference = 0x10,
    kCompilationUnit = 0x11,
    kStructure = 0x13,
    kFunctionType = 0x15,
    kTypedef = 0x16,
    kUnion = 0x17,
    kEllipsis = 0x18,
    kInlinedCall = 0x1d,
    kModule = 0x1e,
    kMemberPointer = 0x1f,
    kBaseType = 0x24,
    kCatchBlock = 0x25,
    kConst = 0x26,
    kFunction = 0x2e,
    kTryBlock = 0x32,
    kVolatile = 0x35,
    kRestrict = 0x37,
    kNamespace = 0x39,
    kUnspecifiedType = 0x3b,
    kRvalueReference = 0x42,
    kCallSite = 0x48,
    kParameterPack = 0x4108,
    kGnuCallSite = 0x4109,
};

enum class Attribute : uint16_t {
    kSibling = 0x01,
    kName = 0x03,
    kLineProgram = 0x10,
    kLowPc = 0x11,
    kHighPc = 0x12,
    kLanguage = 0x13,
    kCompilationFolder = 0x1b,
    kAbstractOrigin = 0x31,
    kArtificial = 0x34,
    kDeclarationColumn = 0x39,
    kDeclarationFile = 0x3a,
    kDeclarationLine = 0x3b,
    kDeclaration = 0x3c,
    kExternal = 0x3f,
    kSpecification = 0x47,
    kType = 0x49,
    kRanges = 0x55,
    kCallFile = 0x58,
    kCallLine = 0x59,
    kObjectPointer = 0x64,
    kSignature = 0x69,
    kLinkageName = 0x6e,
    kStringOffsetsBase = 0x72,
    kAddressBase = 0x73,
    kRangeListsBase = 0x74,
    kDwoName = 0x76,
    kCallReturnPc = 0x7d,
    kCallOrigin = 0x7f,
    kMipsLinkageName = 0x2007,
    kGnuDwoName = 0x2130,
    kGnuDwoId = 0x2131,
    kGnuRangesBase = 0x2132,
    kGnuAddressBase = 0x2133,
};

/// Those whose functions are named in a way of their own.
enum class Language : uint8_t { kUnstated, kOther, kAda, kCpp, kFortran, kObjectiveC, kRust };

/// Each revision of a language has a number of its own.
constexpr Language language_numbered(uint64_t number) {
    switch (number) {
        case 0: return Language::kUnstated;
        case 0x03:
        case 0x0d:
        case 0x2e:
        case 0x2f: return Language::kAda;
        case 0x04:
        case 0x11:
        case 0x19:
        case 0x1a:
        case 0x21:
        case 0x2a:
        case 0x2b: return Language::kCpp;
        case 0x07:
        case 0x08:
        case 0x0e:
        case 0x22:
        case 0x23:
        case 0x2d: return Language::kFortran;
        case 0x10: return Language::kObjectiveC;
        case 0x1c: return Language::kRust;
        default: return Language::kOther;
    }
}

/// These keep the standard's abbreviated names.
enum class Form : uint16_t {
    kAbsent = 0,
    kAddr = 0x01,
    kBlock2 = 0x03,
    kBlock4 = 0x04,
    kData2 = 0x05,
    kData4 = 0x06,
    kData8 = 0x07,
    kString = 0x08,
    kBlock = 0x09,
    kBlock1 = 0x0a,
    kData1 = 0x0b,
    kFlag = 0x0c,
    kSdata = 0x0d,
    kStrp = 0x0e,
    kUdata = 0x0f,
    kRefAddr = 0x10,
    kRef1 = 0x11,
    kRef2 = 0x12,
    kRef4 = 0x13,
    kRef8 = 0x14,
    kRefUdata = 0x15,
    kIndirect = 0x16,
    kSecOffset = 0x17,
    kExprloc = 0x18,
    kFlagPresent = 0x19,
    kStrx = 0x1a,
    kAddrx = 0x1b,
    kRefSup4 = 0x1c,
    kStrpSup = 0x1d,
    kData16 = 0x1e,
    kLineStrp = 0x1f,
    kRefSig8 = 0x20,
    kImplicitConst = 0x21,
    kLoclistx = 0x22,
    kRnglistx = 0x23,
    kRefSup8 = 0x24,
    kStrx1 = 0x25,
    kStrx2 = 0x26,
    kStrx3 = 0x27,
    kStrx4 = 0x28,
    kAddrx1 = 0x29,
    kAddrx2 = 0x2a,
    kAddrx3 = 0x2b,
    kAddrx4 = 0x2c,
    kGnuAddrIndex = 0x1f01,
    kGnuStrIndex = 0x1f02,
    kGnuRefAlt = 0x1f20,
    kGnuStrpAlt = 0x1f21,
};

}  // namespace sonde::debuginfo::dwarf
