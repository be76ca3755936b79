schema: 1
fault: It adds epsilon after the square root, which shows only on small inputs.
old: 'rsqrtf(mean_square + kEpsilon)'
new: '1.f / (sqrtf(mean_square) + kEpsilon)'
