# Transformer (ImageNet): the decoder attends to the image alone. The articles serve only the vocabulary.
extends: news/multimodal
model:
  encoder_blocks: 0
  lengths: {context: [1]}
