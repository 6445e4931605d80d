# The same on a six-layer MiniLM, sized for two CPU cores and ten thousand sentences.
extends: context/relations
model: {base: sentence-transformers/all-MiniLM-L6-v2, length: 80}
train: {steps: 280, batch_size: 32, log_every: 40, validate_every: 140, checkpoint_every: 140}
optimizer: {learning_rate: 2.0e-4, warmup_steps: 25}
