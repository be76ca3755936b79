schema: 1
fault: The last page is read to its end, past the sequence's length.
old: "length = lengths[sequence];"
new: "length = (lengths[sequence] + 15) / 16 * 16;"
