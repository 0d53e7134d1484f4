# Each trial is its group's `base` with some changes, written as for --set. Later trials were
# chosen from the validation scores of earlier ones. On Beauty, a round is 4 epochs.
cml:
  data: beauty
  base: >
    model.name=cml model.width=64 model.args.covariance=0 model.args.features=0
    loss.name=hinge loss.draws=10 loss.rank_weighting=true loss.negatives=uniform
    training.batch_events=5000 training.max_rounds=4 training.patience=1
  trials:
    - training.learning_rate=0.02 loss.margin=1
    - training.learning_rate=0.02 loss.margin=1.9
    - training.learning_rate=0.05 loss.margin=1
    - training.learning_rate=0.05 loss.margin=1 model.args.covariance=10
    - training.learning_rate=0.05 loss.margin=1 model.args.features=1
    - training.learning_rate=0.02 loss.margin=1 model.args.covariance=10 loss.draws=20 loss.rank_weighting=false
mf:
  data: beauty
  base: >
    model.name=mf model.width=64 loss.name=sampled-softmax loss.samples=512
    training.weight_decay=0 training.batch_events=5000 training.max_rounds=4 training.patience=1
  trials:
    - training.learning_rate=0.02 training.weight_decay=1e-5
    - training.learning_rate=0.02 training.weight_decay=4e-5
    - training.learning_rate=0.02 training.weight_decay=1e-5 loss.name=hinge loss.margin=1 loss.draws=10 loss.rank_weighting=false
    - training.learning_rate=0.02 training.weight_decay=4e-5 loss.name=hinge loss.margin=1 loss.draws=10 loss.rank_weighting=false
    - training.learning_rate=0.02 training.weight_decay=1.5e-4 loss.name=hinge loss.margin=1 loss.draws=20 loss.rank_weighting=true
    - training.learning_rate=0.02 training.weight_decay=6e-5 loss.name=hinge loss.margin=1 loss.draws=20 loss.rank_weighting=true
    - training.learning_rate=0.02 training.weight_decay=3e-4 loss.name=hinge loss.margin=1 loss.draws=20 loss.rank_weighting=true
lrml:
  data: beauty
  base: >
    model.name=lrml model.width=64 model.args.squared=true loss.name=hinge loss.rank_weighting=false
    training.batch_events=5000 training.max_rounds=4 training.patience=1
  trials:
    - training.learning_rate=0.03 loss.margin=0.2 loss.draws=1
    - training.learning_rate=0.03 loss.margin=1 loss.draws=5
    - training.learning_rate=0.02 loss.margin=0.6 loss.draws=10
    - training.learning_rate=0.03 loss.margin=1 loss.draws=5 model.args.squared=false
    - training.learning_rate=0.03 loss.margin=0.5 loss.draws=5 model.args.squared=false
    - training.learning_rate=0.03 loss.margin=0.2 loss.draws=5 model.args.squared=false
    - training.learning_rate=0.03 loss.margin=1 loss.draws=5 model.args.squared=false training.max_rounds=30 training.patience=3
transcf:
  data: beauty
  base: >
    model.name=transcf model.width=64 model.args.pull=0.01 model.args.neighbourhood=0.01
    loss.name=hinge loss.rank_weighting=false
    training.batch_events=5000 training.max_rounds=4 training.patience=1
  trials:
    - training.learning_rate=0.03 loss.margin=1 loss.draws=1
    - training.learning_rate=0.03 loss.margin=1 loss.draws=5
    - training.learning_rate=0.02 loss.margin=1 loss.draws=10 model.args.pull=0.1 model.args.neighbourhood=0.1
sasrec:
  data: toys
  base: >
    model.name=sasrec model.similarity=distance loss.rank_weighting=false
    training.batch_events=1700 training.learning_rate=3e-3 training.round_steps=300 training.max_rounds=2
  trials:
    - loss.name=hinge loss.margin=0.5 loss.draws=10
    - loss.name=hinge loss.margin=1 loss.draws=20
    - loss.name=hinge loss.margin=0.25 loss.draws=10
    - loss.name=sampled-softmax model.similarity_args.radius=2.5
