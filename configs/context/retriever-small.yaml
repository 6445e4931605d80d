# The top layer of each of SigLIP's towers, sized for two CPU cores and a thousand photos.
extends: context/retriever
model: {base: google/siglip-base-patch16-224, layers: 1, hard_negatives: 1}
train: {steps: 50, batch_size: 16, log_every: 10, validate_every: 50, checkpoint_every: 20, precision: bfloat16}
optimizer: {learning_rate: 3.0e-5, warmup_steps: 5}
