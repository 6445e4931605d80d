# Focus's fine-tuning of the sentence retriever, for an accelerator. The paper gives no recipe, so this one is ours.
model: {name: retriever, base: openai/clip-vit-base-patch32, hard_negatives: 2}
train: {steps: 10000, batch_size: 256, validate_every: 500, patience: 4}
optimizer: {learning_rate: 5.0e-6, warmup_steps: 500, weight_decay: 0.1}
