# The five architectures on real per-annotator data, small enough for a CPU. Scores are on new texts.
name: politeness
recipe: recipe.yaml
register_as: politeness
metrics: [f1, accuracy]
models:
  - {name: baseline}
  - {name: user_id, set: {model.architecture: user_id}}
  - {name: user_identifier, set: {model.architecture: user_identifier}}
  - {name: hubi_medium, set: {model.architecture: hubi_medium}}
  - {name: personal, set: {model.architecture: personal}}
