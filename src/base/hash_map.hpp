#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

namespace sonde {

template <class Key, class Value>
using HashMap = boost::unordered_flat_map<Key, Value>;

template <class... Parts>
size_t hash_of(const Parts&... parts) {
    size_t seed = 0;
    (boost::hash_combine(seed, parts), ...);
    return seed;
}

}  // namespace sonde
