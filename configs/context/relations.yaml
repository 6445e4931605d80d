# OpenNRE's BERT-entity classifier with its recipe: three passes over wiki80's 50,400 sentences.
model: {name: relations, base: google-bert/bert-base-uncased, pooling: entities, length: 128}
train: {steps: 2400, batch_size: 64, validate_every: 400}
optimizer: {learning_rate: 2.0e-5, warmup_steps: 300, weight_decay: 0.01}
