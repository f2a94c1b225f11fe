# Run it with: raysearch tune pytorch.yaml
trainable: pytorch_model:Digits # MODULE:CLASS, beside this file
data:
  held_out: 400
params:
  hidden_size: {values: [16, 64, 256]}
  learning_rate: {min: 1e-2, max: 3.0, log: true}
maximize: val/accuracy
trials: 20
finals: {top: 2, seeds: 3}
