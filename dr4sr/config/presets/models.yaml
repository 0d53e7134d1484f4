# Settings that differ for a model, in every preset. One that a recipe or an option gives wins.
models:
  # Each prefix is encoded by itself, so a batch is about 256 prefixes, not 256 sequences.
  fmlp: {training.batch_events: 256, training.shuffle: prefixes, personalizer.batch_size: 48}
  # Chosen on the validation split of Beauty: see benchmarks/metric/trials.yaml.
  cml:
    model.max_length: 200
    loss.name: hinge
    loss.margin: 1
    loss.draws: 10
    loss.rank_weighting: true
    training.batch_events: 5000
    training.warmup_steps: 0
    training.learning_rate: 0.02
  mf:
    model.max_length: 200
    loss.name: hinge
    loss.margin: 1
    loss.draws: 20
    loss.rank_weighting: true
    training.batch_events: 5000
    training.warmup_steps: 0
    training.learning_rate: 0.02
    training.weight_decay: 1.5e-4
    training.embedding_updates: dense  # Lazy updates have no weight decay.
  lrml: &lrml
    model.max_length: 200
    loss.name: hinge
    loss.margin: 1
    loss.draws: 5
    training.batch_events: 5000
    training.warmup_steps: 0
    training.learning_rate: 0.03
  mrmn: *lrml
  transcf:
    model.max_length: 200
    loss.name: hinge
    loss.margin: 1
    loss.draws: 10
    training.batch_events: 5000
    training.warmup_steps: 0
    training.learning_rate: 0.02
  popularity: &baseline {run.variants: [original], run.reference: original}
  recent: *baseline
  rules: *baseline
  teacher: *baseline
  inf-ae: *baseline
  melt: *baseline
