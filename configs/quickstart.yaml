# A tiny model for the generated sample. It downloads nothing: its ResNet learns from random weights.
context: {strategy: nearest, words: 32}
model:
  name: multimodal
  tokenizer: {size: 500}
  lengths: {context: [48], caption: [32]}
  layer: {width: 64, heads: 4, feed_forward: 128, norm: pre, dropout: 0}
  encoder_blocks: 1
  decoder_layers: 2
  pointer: true
  roles: true
  tied_embeddings: true
  vision: {weights: null, mode: trained, depth: 10, width: 8, size: 64, fit: stretch, features: grid}
train: {steps: 250, batch_size: 16, log_every: 50, validate_every: 125, checkpoint_every: 125}
optimizer: {learning_rate: 4.0e-3, warmup_steps: 30}
decode: {beams: 4, max_length: 32}
