description: Label-free probes on flan-t5-base for RACE; on two cores, 10 minutes with bf16 and 30 without
trainable: trainables.ccs:CCS
data:
  dataset: race
  model: google/flan-t5-base
  train: 1000
  validation: 500
  test: 1000
  max_tokens: 1024 # 512 would cut a fifth of the passages
params:
  layer: {min: -6, max: -1}
  tries: {values: [1, 5, 10, 15, 25]}
  average: {values: [5], when: {hidden_size: [0]}} # it helps only linear probes
  learning_rate: {min: 1e-4, max: 1e-1, log: true}
  consistency_weight: {min: 0.5, max: 1.0}
  confidence_weight: {min: 0.0, max: 1.0}
  hidden_size: {values: [0, 16, 64]}
  batch_size: {values: [128, 256, full]}
  weight_decay: {min: 1e-3, max: 1.0, log: true, when: {hidden_size: [16, 64]}}
maximize: val/accuracy
trials: 100
seed: 0
