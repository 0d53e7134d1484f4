# dr4sr run toys --config configs/controls.yaml
# Is a gain more than longer training, mining alone, blind augmentation or constant weights?
seeds: 3
run:
  variants: [original, duplicated, mined, random, dr4sr, fixed-weights, dr4sr+]
  reference: duplicated
