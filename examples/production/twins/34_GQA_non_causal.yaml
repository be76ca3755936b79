schema: 1
fault: Query heads take the KV heads in turn, and not in groups.
old: "head / (heads / kv_heads)"
new: "head % kv_heads"
