# The variants that every preset knows. A recipe may add its own.
variants:
  original:
    shares: {original: 1}
  dr4sr:
    shares: &regenerated {original: 2, mined: 1, generated: 1}
  dr4sr+:
    shares: *regenerated
    personalizer: bilevel
  restricted:
    shares: *regenerated
    settings: {decoding.gamma: 0}

  # Real and thinned prefixes, with a part of each position's weight on drawn targets
  drawn:
    shares: {original: 1, thinned: 1, drawn: 0.6}
  drawn-light:
    shares: {original: 1, thinned: 0.5, drawn: 0.3}

  # Cheap augmentations
  thinned:
    shares: {original: 1, thinned: 1}
  windows:
    shares: {original: 1, windows: 1}
  repeated:
    shares: {repeated: 1}

  # Controls
  duplicated:
    shares: {original: 2, duplicates: 1}
  mined:
    shares: {original: 2, mined: 1}
  random:
    shares: {original: 2, random: 1}
  fixed-weights:
    shares: *regenerated
    personalizer: fixed

  # The paper's ablations of DR4SR+
  no-diversity:
    shares: *regenerated
    settings: {regenerator.memories: 1}
  patterns-only:
    shares: {mined: 1}
    personalizer: bilevel
  end-to-end:
    shares: *regenerated
    personalizer: end-to-end
    settings: {personalizer.exempt: []}
