# Every variant gets the same model, and stops by the same rule, counted in steps of equal size.
training: &training
  batch_events: 1700
  learning_rate: 3e-3
  # At the full rate from the first step, all queries collapse to one direction and stay there.
  warmup_steps: 100
  average_steps: 400
  round_steps: 300
  scale_rounds: true
  max_rounds: 60
  patience: 3
embedding: {training: *training}
pretraining: {round_steps: 200, max_rounds: 6, learning_rate: 2e-3, beta2: 0.98}
decoding: {gamma: 0.5}
personalizer:
  warmup_rounds: 1
  batch_size: 64
  normalise: true
  learning_rate: 0.01
  weight_decay: 0
# The candidates that `run` chooses among on validation, beside `original`.
run: {variants: [taught, dr4sr]}
