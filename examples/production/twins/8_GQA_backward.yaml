schema: 1
fault: The saved log-sum-exp is read as if tokens came before heads, as they do in q.
old: "(blockIdx.z * p.heads + head) * p.length + token"
new: "(blockIdx.z * p.length + token) * p.heads + head"
