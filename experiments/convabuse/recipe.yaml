# ConvAbuse as its authors publish it: how abusive is a user's last turn with a chatbot? The text is offensive.
# docs/data.md says where to get it.
name: convabuse
data:
  path: ../../data/convabuse/ConvAbuseEMNLPfull.csv
  text: [prev_agent, prev_user, agent, user]
  label: [is_abuse.1, is_abuse.0, is_abuse.-1, is_abuse.-2, is_abuse.-3]
  label_encoding: one_hot
  label_names: [not abusive, ambiguous, mildly abusive, strongly abusive, very strongly abusive]
  ordinal: true
  annotator: annotator_id
  group: conv_id  # turns of one conversation overlap, so they stay in one split
  slices: [bot]
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
train:
  epochs: 3
  learning_rate: 5e-4
