# The Stanford Politeness Corpus, as its authors publish it. docs/data.md says where to get it.
name: politeness
data:
  path: ../../data/politeness/wikipedia.annotated.csv
  wide:
    Score: [Score1, Score2, Score3, Score4, Score5]
    TurkId: [TurkId1, TurkId2, TurkId3, TurkId4, TurkId5]
  text: Request
  label: Score
  bins: [11, 14]  # our choice; workers scored from 1 to 25
  label_names: [impolite, neutral, polite]
  annotator: TurkId
  min_ratings: 20
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
train:
  epochs: 3
  learning_rate: 5e-4
