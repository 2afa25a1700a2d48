# The Conversational Sarcasm Corpus, as LeWiDi-2025 publishes it. docs/data.md says where to get it.
name: csc
data:
  format: lewidi
  path: ../../data/lewidi/CSC
  ordinal: true
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  architecture: personal
train:
  seeds: 3
  epochs: 3
  batch_size: 64
  learning_rate: 1e-4
