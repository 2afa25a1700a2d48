# What the loss and upsampling are worth. Each run also logs its score at 0.5, as `test_at_half/f1`.
name: values-ablation
recipe: minilm.yaml
models:
  - {name: BCE, set: {train.loss: bce, upsampling: null}}
  - {name: F1 loss, set: {train.loss: f1, upsampling: null}}
  - {name: BCE + F1, set: {train.loss: bce+f1, upsampling: null}}
  - {name: BCE upsampled, set: {train.loss: bce, upsampling.factor: 4}}
  - {name: F1 loss upsampled, set: {train.loss: f1, upsampling.factor: 4}}
  - {name: BCE + F1 upsampled, set: {train.loss: bce+f1, upsampling.factor: 4}}
  # Upsampling also trains for longer. These controls take as many steps, without it.
  - {name: BCE longer, set: {train.loss: bce, upsampling: null}, steps_of: BCE upsampled}
  - {name: F1 loss longer, set: {train.loss: f1, upsampling: null}, steps_of: F1 loss upsampled}
  - {name: BCE + F1 longer, set: {train.loss: bce+f1, upsampling: null}, steps_of: BCE + F1 upsampled}
