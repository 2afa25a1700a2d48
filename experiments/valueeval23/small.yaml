# Touché23-ValueEval with a 2-layer BERT: small enough to sweep on a CPU.
name: values-small
data:
  format: valueeval23
  path: ../../data/valueeval23
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
train:
  epochs: 4
  learning_rate: 2e-4
  loss: bce
