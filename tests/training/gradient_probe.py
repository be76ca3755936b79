"""The command, also writing to gradients.jsonl what the loss asks of each completion token."""

import json

import trl

from kernelbench_amd.cli import main

unobserved = trl.GRPOTrainer._get_per_token_logps_and_entropies


def observed(trainer, model, input_ids, attention_mask, kept, **options):
    outcome = unobserved(trainer, model, input_ids, attention_mask, kept, **options)

    def record(gradients):
        with open("gradients.jsonl", "a") as file:
            for ids, mask, row in zip(input_ids, attention_mask, gradients, strict=True):
                count = int(mask[-kept:].sum())
                tokens = [trainer.processing_class.decode(i) for i in ids[-kept:][:count]]
                print(json.dumps([tokens, row[:count].tolist()]), file=file)

    outcome[0].register_hook(record)
    return outcome


if __name__ == "__main__":
    trl.GRPOTrainer._get_per_token_logps_and_entropies = observed
    raise SystemExit(main())
