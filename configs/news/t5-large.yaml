# Flan-T5 large, trained whole. Set mesh.fsdp to share its weights among several accelerators.
extends: figures/t5-large
context: {ocr_words: 0, dropout: {mentions: 0, ocr: 0}}
model: {shortened: 0, vision: {fit: crop}}
decode: {consensus: false}
