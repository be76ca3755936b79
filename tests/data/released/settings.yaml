schema: 1
target: cpu
seed: 7
Timeout-s: 60
tolerance: 1e-3
tf32: no
min_correct_rate: 50%
