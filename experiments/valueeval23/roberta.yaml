# Touché23-ValueEval with RoBERTa-base.
name: values-roberta
data:
  format: valueeval23
  path: ../../data/valueeval23
model:
  encoder: FacebookAI/roberta-base
train:
  epochs: 4
  learning_rate: 5e-5
  head_learning_rate: 1e-3
