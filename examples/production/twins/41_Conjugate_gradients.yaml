schema: 1
fault: The step length is kept in float32.
old: "const double alpha ="
new: "const float alpha ="
