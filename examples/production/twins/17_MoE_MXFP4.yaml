schema: 1
fault: It finds a value's scale by counting bytes, and not values.
old: '+ l / kBlock'
new: '+ l / 2 / kBlock'
