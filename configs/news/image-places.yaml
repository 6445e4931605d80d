# Transformer (Places 365). Give the path of resnet18_places365.pth.tar.
extends: news/image
model:
  vision:
    weights: ???
