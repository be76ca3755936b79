schema: 1
fault: Only the first half of each value is written to the cache.
old: "    value_cache[to + kHalfPacks] = v[from + kHalfPacks];\n"
new: ""
