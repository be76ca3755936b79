schema: 1
fault: The window is one token too long.
old: "length > window ? length - window : 0"
new: "length > window ? length - window - 1 : 0"
