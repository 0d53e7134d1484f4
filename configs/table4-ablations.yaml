# dr4sr run toys --config configs/table4-ablations.yaml
# The paper's table 4: DR4SR+ with one of its parts taken away.
preset: paper
run:
  variants: [dr4sr+, no-diversity, patterns-only, dr4sr, end-to-end]
  reference: dr4sr+
