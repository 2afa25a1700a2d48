# Aydin, Shaar and Cardie (2024), without upsampling. docs/papers.md says how to get the corpus.
name: human-values
data:
  format: valueeval24
  path: ../../data/valueeval24
model:
  encoder: FacebookAI/roberta-large
train:
  seeds: 1
  seed: 42
  fixed_order: true
  epochs: 4
  batch_size: 8
  learning_rate: 2e-5
  warmup_ratio: 0.2
  loss: f1
  thresholds: false
