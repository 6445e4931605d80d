# A pointer model for scientific figures, sized for two CPU cores.
context: {strategy: nearest, words: 96, ocr_words: 16}
model:
  name: multimodal
  tokenizer: {size: 4000}
  lengths: {context: [128], caption: [24, 48]}
  layer: {width: 128, heads: 4, feed_forward: 384, norm: pre, dropout: 0.1}
  encoder_blocks: 2
  decoder_layers: 2
  pointer: true
  roles: true
  tied_embeddings: true
  word_dropout: 0.1
  vision: {size: 160, fit: stretch}
train: {steps: 600, batch_size: 32, validate_every: 600, checkpoint_every: 200, keep_best: cider}
optimizer: {learning_rate: 3.0e-3, warmup_steps: 100, weight_decay: 0.1}
decode: {beams: 4, min_length: 12, max_length: 48, length_penalty: 0.6, no_repeat: 3}
