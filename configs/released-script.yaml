# The defaults of the authors' released script. The `paper` preset has those of their published runs.
preset: paper
mining: {alpha: 5, beta: 2}
model: {attention_init: normal}
loss: &loss {exclude_seen: true}
embedding: {patterns: false, loss: *loss}
regenerator: {attention_init: normal}
decoding: {gamma: 1}
training: {shuffle: sequences}
# The implicit gradient's own scale, which is a thousandth of the script's.
personalizer: {warmup_rounds: 10, learning_rate: 1e-6, weight_decay: 1, clip_norm: 1e4}
variants:
  no-diversity: {personalizer: bilevel}
models:
  gru4rec: {model.args.layers: 2, training.weight_decay: 1e-4}
  melt: {training.max_rounds: 1000, training.patience: 20}
