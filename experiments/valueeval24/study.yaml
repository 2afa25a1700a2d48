# The paper's four models, and two controls. It trained each once; add `--seeds 10` to learn which differences are real.
# The test split must have labels, or the table is of validation scores.
name: human-values
recipe: recipe.yaml
register_as: human-values
metrics: [f1, subtask2_f1]
models:
  - {name: RoBERTa-large}
  - name: RoBERTa-large upsampled
    set: {upsampling.factor: 4, upsampling.threshold: 0.15}
  - name: DeBERTa-large
    set: {model.encoder: microsoft/deberta-large}
  - name: DeBERTa-large upsampled
    set: {model.encoder: microsoft/deberta-large, upsampling.factor: 4, upsampling.threshold: 0.15}
  # Not in the paper. Upsampling also trains for longer, so these controls take as many steps without it.
  - name: RoBERTa-large longer
    steps_of: RoBERTa-large upsampled
  - name: DeBERTa-large longer
    set: {model.encoder: microsoft/deberta-large}
    steps_of: DeBERTa-large upsampled
