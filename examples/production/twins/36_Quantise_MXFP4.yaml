schema: 1
fault: It rounds the scale down, as OCP's rule does, and so clips the largest values.
old: '- 2 + is_over_one_and_a_half;'
new: '- 2;'
