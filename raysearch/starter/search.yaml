# Run it with: raysearch tune search.yaml
trainable: sklearn_model:train # MODULE:FUNCTION, beside this file
params:
  hidden_size: {values: [16, 64, 256]}
  learning_rate: {min: 1e-4, max: 1e-1, log: true}
  weight_decay: {min: 1e-6, max: 1.0, log: true}
  epochs: 16 # a plain value is fixed
maximize: val/accuracy
trials: 30
