# dr4sr run beauty --config configs/gru4rec-softmax.yaml
# GRU4Rec, trained with cross-entropy over the whole catalogue.
model:
  name: gru4rec
  args: {layers: 1}
loss: {name: softmax}
