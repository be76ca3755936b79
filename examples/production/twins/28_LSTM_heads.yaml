schema: 1
fault: The forget gate has a bias of 1 added, as some libraries' LSTMs do.
old: "sigmoid(f) * c"
new: "sigmoid(f + 1.f) * c"
