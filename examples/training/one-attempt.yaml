# Settings for scoring a small local model: one greedy reply to each task, all in one batch.
schema: 1
target: cpu
timeout_s: 60
submitter:
  prompts: prompts
  attempts: 1
  temperature: 0
  max_reply_tokens: 700
  concurrency: 56
  lessons_every: 0
