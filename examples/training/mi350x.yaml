# One node of 8 MI350X. NOT RUN: no AMD card has run this, and its memory is worked out, not measured.
#
#   accelerate launch --num_processes=8 --no_python kernelbench-amd train sft mi350x.yaml
#   accelerate launch --num_processes=8 --no_python kernelbench-amd train grpo mi350x.yaml
#
# Each card holds the whole model: 14.77e9 parameters, 48 layers of width 5120 and 13824, 8 key
# heads of 128, and 152064 tokens. In GB, of the card's 288:
#
#   frozen weights, bfloat16           14.77e9 x 2 B                          30
#   adapters, gradients and Adam       0.275e9 x 16 B                          4
#   a batch of 2 x 32768 tokens:
#     each layer's input               65536 x 48 x 5120 x 2 B                32
#     one layer, computed again        65536 x (8 x 5120 + 4 x 13824) x 4 B   25
#     logits, with two copies          65536 x 152064 x (2 + 4 + 4) B        100
#   SFT, at its longest                                                      191
#   GRPO, whose batch is 1                                                   113
#
# While it writes, GRPO holds the first two rows and a cache of 8 x 32768 x 48 x 2 x 1024 x 2 B, or
# 52 GB. It frees that before the judges use the same cards. Without LoRA, the weights, gradients and
# Adam take 14.77e9 x 16 B, or 236 GB, which leaves too little for such a batch.
schema: 1
data: data
lora_rank: 64

sft:
  model: Qwen/Qwen2.5-Coder-14B-Instruct
  out: trained/sft
  epochs: 3
  batch_size: 2  # On each card.
  learning_rate: 2e-5

grpo:
  model: trained/sft
  out: trained/grpo
  prompts_per_step: 16
  candidates: 4
  retries: 3
  batch_size: 1
  learning_rate: 1e-5  # An adapter needs more than the default for a whole model.
  max_reply_tokens: 6000
  judge:
    target: rocm
    workers: 32
