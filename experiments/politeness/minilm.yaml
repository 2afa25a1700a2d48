# Three of the architectures on a larger encoder, with settings that suit it.
name: politeness-minilm
recipe: recipe.yaml
register_as: politeness
metrics: [f1, accuracy]
models:
  - {name: baseline}
  - {name: personal, set: {model.architecture: personal}}
  - {name: user_id, set: {model.architecture: user_id}}
columns:
  - name: minilm
    set:
      model.encoder: sentence-transformers/all-MiniLM-L6-v2
      train.batch_size: 128
      train.learning_rate: 2e-4
      train.offset_learning_rate: 0.05
