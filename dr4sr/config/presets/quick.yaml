# A first look at a small log, in about a minute.
preset: default
training: &training {batch_events: 1000, learning_rate: 3e-3, round_steps: 100, max_rounds: 8, patience: 3}
embedding: {training: *training}
pretraining: {max_rounds: 5, learning_rate: 3e-3}
