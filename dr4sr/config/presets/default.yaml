# Every variant stops by the same rule, counted in steps of equal size.
training: &training {batch_events: 1700, round_steps: 500, max_rounds: 60, patience: 6}
embedding: {training: *training}
pretraining: {max_rounds: 20, beta2: 0.98}
personalizer: {warmup_rounds: 2}
