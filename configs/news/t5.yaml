# Flan-T5 small with adapters, sized for two CPU cores and an archive of a few thousand photos.
extends: figures/t5
context: {ocr_words: 0, dropout: {mentions: 0, ocr: 0}}
model:
  lengths: {caption: [32, 48]}
  shortened: 0
  vision: {fit: crop}
train: {steps: 200, validate_every: 200, checkpoint_every: 50}
decode: {max_length: 48, consensus: false}
