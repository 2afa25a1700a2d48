# Touché23-ValueEval with MiniLM-L6.
name: values-minilm
data:
  format: valueeval23
  path: ../../data/valueeval23
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
train:
  epochs: 4
  learning_rate: 2e-4
