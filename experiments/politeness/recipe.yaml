# The Stanford Politeness Corpus, one rating a row. docs/papers.md says how to get it.
name: politeness
data:
  path: ../../data/politeness/wikipedia.csv
  text: text
  label: politeness
  classes: [impolite, neutral, polite]
  annotator: annotator_id
  min_ratings: 20
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
train:
  epochs: 3
  learning_rate: 5e-4
