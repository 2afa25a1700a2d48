# The paper's Table 2: five dimensions, four architectures, ten seeds. The last row is not in the paper.
name: hate-speech
recipe: recipe.yaml
register_as: mhs
metrics: [f1, accuracy]
models:
  - {name: baseline}
  - {name: hubi_medium, set: {model.architecture: hubi_medium, train.head_learning_rate: 8e-3}}
  - {name: user_id, set: {model.architecture: user_id, train.learning_rate: 1e-5}}
  - {name: user_identifier, set: {model.architecture: user_identifier}}
  - {name: personal, set: {model.architecture: personal}}
columns:
  - {name: hatespeech, set: {data.label: hatespeech}}
  - {name: sentiment, set: {data.label: sentiment}}
  - {name: insult, set: {data.label: insult}}
  - {name: humiliate, set: {data.label: humiliate}}
  - {name: violence, set: {data.label: violence}}
