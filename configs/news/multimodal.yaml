# Multimodal Transformer (ImageNet): Yang 2025, sections 4.4.2 to 4.4.4.
context: {strategy: first-words, words: 416}
model:
  name: multimodal
  tokenizer: {size: 32000, cleaning: thesis}
  lengths: {context: [256, 512, 768], caption: [32, 96]}
  layer: {width: 512, heads: 8, feed_forward: 2048, dropout: 0.3, attention_dropout: 0.1}
  encoder_blocks: 3
  decoder_layers: 6
  label_smoothing: 0.1
  vision: {weights: timm/resnet18.a1_in1k, depth: 18}
# The thesis gives no batch size. At 128, these steps are its 50 epochs over about 445,000 images.
train: {steps: 174000, batch_size: 128, validate_every: 3480, checkpoint_every: 1740, keep_best: loss}
optimizer:
  learning_rate: 5.0e-4
  warmup_steps: 4000
  initial_rate: 1.0e-7
  decay: inverse_sqrt
  final_rate: 1.0e-9
  betas: [0.9, 0.98]
  epsilon: 1.0e-8
  clip_norm: null
# Nor does it give a beam size. Five is the default of Fairseq, which it used.
decode: {beams: 5, max_length: 96}
