# The settings behind the published figures (Yin et al., KDD 2024). Patience counts epochs, so a
# larger set also trains longer.
seeds: 1
data: {split: leave-one-out, ties: file-order, bound_users: false, repeats: mask}
mining: {alpha: 10}
pairing: {long_histories: last}
model: {long_histories: last, attention_init: xavier}
loss: &loss {name: binary, exclude_seen: false}
training: &training {batch_size: 256, max_rounds: 1000, patience: 20}
embedding: {patterns: true, loss: *loss, training: *training}
regenerator: {attention_init: xavier}
pretraining: {batch_size: 256, max_rounds: 40, beta2: 0.98}
decoding: {gamma: 0}
personalizer: {temperature: 10, exempt: [mined], warmup_rounds: 11}
benchmarks:
  beauty: {mining.beta: 5}
models:
  # Chosen on the validation split of Toys: see docs/results.md.
  gru4rec: {model.args.layers: 1, training.weight_decay: 0}
  melt: {training.max_rounds: 100, training.patience: 100}  # Its whole curriculum.
run:
  variants: [original, duplicated, dr4sr, dr4sr+]
  reference: duplicated
  dropouts: []
  refit: false
