description: The four configurations of the Mnemonic Reader report; meant for GPUs
trainable: trainables.reader:Reader
data:
  dataset: squad_v2
  embeddings: glove
params:
  epochs: 30
  evaluations: 30
  optimizer: adadelta
  learning_rate: 0.5
  schedule: steps
  characters: 100
  train_characters: false
  exact_match: false
  term_frequency: false
points:
  - {model: bidaf, batch_size: 64, dropout: 0.2, hidden_size: 100}
  - {model: bidaf, batch_size: 64, dropout: 0.25, hidden_size: 120}
  - {model: mnemonic, batch_size: 45, dropout: 0.2, hidden_size: 100}
  - {model: mnemonic, batch_size: 45, dropout: 0.2, hidden_size: 100, exact_match: true, term_frequency: true}
maximize: val/f1
trials: 4
prune: false
finals: false
