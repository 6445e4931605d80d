# Transformer (Text). Six encoder layers give it the 93M parameters of table 4.1.
extends: news/multimodal
model: {vision: null, encoder_blocks: 6}
