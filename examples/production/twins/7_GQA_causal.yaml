schema: 1
fault: The causal mask is off by one, so a token also sees the next one.
old: "return key <= query;"
new: "return key <= query + 1;"
