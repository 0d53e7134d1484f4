# A first look at a small log, in a few minutes.
preset: default
training: &training {batch_events: 1000, learning_rate: 5e-3, round_steps: 100, max_rounds: 40}
embedding: {training: *training}
pretraining: {round_steps: 100, max_rounds: 3, learning_rate: 3e-3}
run: {variants: [dr4sr, dr4sr+, taught], dropouts: [], max_seeds: 2}
