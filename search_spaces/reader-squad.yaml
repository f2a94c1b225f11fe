description: The Mnemonic Reader on SQuAD 2.0; meant for GPUs, since a trial takes hours on two cores
trainable: trainables.reader:Reader
data:
  dataset: squad_v2
  embeddings: glove
params:
  model: mnemonic
  epochs: 8
  tries: {values: [1, 2]}
  optimizer: {values: [adam, adadelta]}
  learning_rate:
    - {min: 5e-4, max: 6e-3, log: true, when: {optimizer: adam}}
    - {min: 0.25, max: 2.0, log: true, when: {optimizer: adadelta}}
  start_weight: {min: 0.5, max: 1.5}
  end_weight: {min: 0.5, max: 1.5}
  no_answer_weight: {min: 0.4, max: 1.5}
  hidden_size: {values: [48, 64, 96, 128]}
  batch_size: {values: [32, 48, 64]}
  dropout: {min: 0.0, max: 0.35}
  weight_decay:
    - {min: 1e-3, max: 0.1, log: true, when: {optimizer: adam}}
    - {min: 1e-7, max: 1e-4, log: true, when: {optimizer: adadelta}}
maximize: val/f1
trials: 30
seed: 0
