# Flan-T5 base with adapters and SigLIP's patches, for one accelerator.
extends: figures/t5-base
context: {ocr_words: 0, dropout: {mentions: 0, ocr: 0}}
model: {shortened: 0, vision: {fit: crop}}
decode: {consensus: false}
