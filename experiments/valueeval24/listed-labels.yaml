# Aydin, Shaar and Cardie (2024): the submitted model, with the 14 labels that the paper lists.
name: human-values-listed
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
upsampling:
  factor: 4
  labels:
    - "Self-direction: thought constrained"
    - "Self-direction: action constrained"
    - Humility attained
    - Humility constrained
    - Face attained
    - Face constrained
    - "Benevolence: caring constrained"
    - "Benevolence: dependability constrained"
    - "Universalism: tolerance attained"
    - "Universalism: tolerance constrained"
    - "Conformity: interpersonal attained"
    - "Conformity: interpersonal constrained"
    - Tradition constrained
    - "Power: dominance constrained"
