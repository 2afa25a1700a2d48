# Kocoń, Baran and Kanclerz (2023), with the settings of the paper and its code. The texts are offensive.
name: hate-speech
data:
  format: mhs
  path: ucberkeley-dlab/measuring-hate-speech
  label: hatespeech
  split: annotator  # as in the paper: most held-out texts are also in training, rated by others
model:
  encoder: FacebookAI/roberta-base
  max_length: 512
train:
  seeds: 10
  fixed_order: true
  epochs: 30
  patience: 10
  batch_size: 32
  batching: ratings
  learning_rate: 5e-5
  weight_decay: 0.01
  warmup_steps: 1000
