# As published (Yin et al., KDD 2024). Patience counts epochs, so a larger set also trains longer.
data: {repeats: mask}
pairing: {long_histories: last}
model: {long_histories: last}
loss: &loss {name: binary}
training: &training {batch_size: 256, max_rounds: 1000, patience: 20}
embedding: {loss: *loss, training: *training}
pretraining: {batch_size: 256, max_rounds: 40, beta2: 0.98}
decoding: {gamma: 1}
personalizer: {temperature: 10, exempt: [mined], warmup_rounds: 10}
run:
  variants: [original, duplicated, dr4sr, dr4sr+]
  reference: duplicated
