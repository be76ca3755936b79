schema: 1
model: ./tiny
bf16: false
sft:
  steps: 1
  learning_rate: 0.01
  trainer:
    lr_scheduler_type: constant
