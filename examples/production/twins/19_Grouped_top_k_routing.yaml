schema: 1
fault: It ranks a group by its largest score alone, and not by the sum of the largest two.
old: 'return first + second;'
new: 'return first;'
