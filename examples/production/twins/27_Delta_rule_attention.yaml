schema: 1
fault: The old value is recalled from the state before it has decayed.
old: "recalled += state[c] * channel.decay * channel.k;"
new: "recalled += state[c] * channel.k;"
