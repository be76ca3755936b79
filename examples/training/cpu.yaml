# A small model on short tasks, for a machine with no GPU. docs/training.md has the commands.
schema: 1
data: data
trainer:
  activation_checkpointing: false  # Memory is plentiful here, and time is not.

sft:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  out: trained/sft
  epochs: 2
  learning_rate: 5e-4
  save_every: 40
  trainer:
    warmup_steps: 5

grpo:
  model: trained/sft
  out: trained/grpo
  lora_rank: 16
  learning_rate: 1e-4
  steps: 8
  prompts_per_step: 4
  batch_size: 1
  retries: 1
  gamma: 0.5  # So that passing at once is worth more than passing after an error.
  max_reply_tokens: 700
  save_every: 1
  trainer:
    lr_scheduler_type: constant
  judge:
    target: cpu
    workers: 2
    timeout_s: 60
