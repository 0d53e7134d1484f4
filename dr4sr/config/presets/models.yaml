# Settings that differ for a model, in every preset. One that a recipe or an option gives wins.
models:
  # Each prefix is encoded by itself, so a batch is about 256 prefixes, not 256 sequences.
  fmlp: {training.batch_events: 300, personalizer.batch_size: 48}
  mf: {model.max_length: 200}
  cml: {model.max_length: 200, loss.name: hinge, loss.rank_weighting: true}
  lrml: {model.max_length: 200, loss.name: hinge}
  mrmn: {model.max_length: 200, loss.name: hinge}
  transcf: {model.max_length: 200, loss.name: hinge}
  popularity: &baseline {run.variants: [original], run.reference: original}
  rules: *baseline
  inf-ae: *baseline
  melt: *baseline
