# The same study on the paper's split: most held-out texts are also in training, rated by others.
name: politeness-by-annotator
recipe: recipe.yaml
register_as: politeness-by-annotator
metrics: [f1, accuracy]
models:
  - {name: baseline}
  - {name: user_id, set: {model.architecture: user_id}}
  - {name: user_identifier, set: {model.architecture: user_identifier}}
  - {name: hubi_medium, set: {model.architecture: hubi_medium}}
  - {name: personal, set: {model.architecture: personal}}
columns:
  - {name: "", set: {data.split: annotator, train.batching: ratings, train.batch_size: 32}}
