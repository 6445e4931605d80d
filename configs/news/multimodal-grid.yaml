# Not in the thesis: the 7 x 7 feature grid as keys. With one pooled key, the attention of eq. 4.3 is constant.
extends: news/multimodal
model:
  vision: {features: grid}
