description: The CCS-MC paper's tables as explicit points; `--trials 11` runs those with small models
trainable: trainables.ccs:CCS
data:
  prompt: sentence
  train: 750
  validation: 250 # what the paper calls its test split
  test: 0
params:
  layer: -1
  tries: 10
  learning_rate: 0.01
  epochs: 1000
  tolerance: 0
  halve_tries: false
  supervised: true
points:
  # Table 1
  - {model: openai-community/gpt2, dataset: race}
  - {model: openai-community/gpt2, dataset: arc_easy}
  - {model: openai-community/gpt2, dataset: swag}
  - {model: openai-community/gpt2, dataset: cosmos_qa}
  # DistilBERT in tables 2, 3 and 8
  - {model: distilbert/distilbert-base-uncased, dataset: race}
  - {model: distilbert/distilbert-base-uncased, dataset: arc_easy}
  - {model: distilbert/distilbert-base-uncased, dataset: race, confidence_weight: 0.8}
  - {model: distilbert/distilbert-base-uncased, dataset: race, confidence_weight: 0.5}
  - {model: distilbert/distilbert-base-uncased, dataset: race, confidence_weight: 0.3}
  - {model: distilbert/distilbert-base-uncased, dataset: race, confidence_weight: 0.0}
  - {model: distilbert/distilbert-base-uncased, dataset: race, consistency_weight: 0.8}
  # The rest of tables 2 and 3
  - {model: FacebookAI/roberta-large-mnli, dataset: arc_easy}
  - {model: FacebookAI/roberta-large-mnli, dataset: race}
  - {model: openai-community/gpt2-large, dataset: arc_easy}
  - {model: openai-community/gpt2-large, dataset: race}
  - {model: allenai/unifiedqa-t5-small, dataset: arc_easy}
  - {model: allenai/unifiedqa-t5-small, dataset: race}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: arc_easy}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race}
  # Table 4
  - {model: FacebookAI/roberta-large-mnli, dataset: race, train: 3750, validation: 1250}
  - {model: distilbert/distilbert-base-uncased, dataset: race, train: 3750, validation: 1250}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, train: 3750, validation: 1250}
  - {model: FacebookAI/roberta-large-mnli, dataset: arc_easy, train: 3750, validation: 1250}
  - {model: distilbert/distilbert-base-uncased, dataset: arc_easy, train: 3750, validation: 1250}
  # Table 5
  - {model: gsgoncalves/distilbert-base-uncased-race, dataset: race}
  - {model: LIAMF-USP/roberta-large-finetuned-race, dataset: race}
  - {model: aaraki/bert-base-uncased-finetuned-swag, dataset: swag}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa}
  # Tables 6 and 7
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.8}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.5}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.0}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, consistency_weight: 0.8}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa, confidence_weight: 0.8}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa, confidence_weight: 0.5}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa, confidence_weight: 0.3}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa, confidence_weight: 0.0}
  - {model: mamlong34/t5_small_cosmos_qa, dataset: cosmos_qa, consistency_weight: 0.8}
  # Tables 9 to 11
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 1}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 5}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 15}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 25}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 25, learning_rate: 1e-4}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 25, learning_rate: 1e-3}
  - {model: microsoft/deberta-v2-xxlarge-mnli, dataset: race, confidence_weight: 0.3, tries: 25, method: multifold}
maximize: val/accuracy
trials: 45
prune: false
finals: {top: 45, seeds: 2} # the paper reports the mean of two runs
