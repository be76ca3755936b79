schema: 1
layout: rows
shape: 4096 x 2048
operators: Layer Norm, activation
exclude: [linear]
depth: 2-3
