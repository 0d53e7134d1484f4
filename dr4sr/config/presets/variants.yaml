# The variants that every preset knows. A recipe may add its own.
variants:
  original:
    description: The log's training split as it is.
    shares: {original: 1}
  dr4sr:
    description: The original twice, frequent patterns mined from it, and sequences that a regenerator wrote.
    shares: &regenerated {original: 2, mined: 1, generated: 1}
  dr4sr+:
    description: The data of dr4sr, with each example weighted by a personalizer that is learned for this model.
    shares: *regenerated
    personalizer: bilevel
  restricted:
    description: As dr4sr, with the regenerator kept to each sequence's own items.
    shares: *regenerated
    settings: {decoding.gamma: 0}

  # Real and thinned prefixes, with a part of each position's weight on drawn targets
  drawn:
    description: The original and a thinned copy, with extra targets drawn from counts of nearby pairs.
    shares: {original: 1, thinned: 1, drawn: 0.6}
  drawn-light:
    description: As drawn, at half the strength.
    shares: {original: 1, thinned: 0.5, drawn: 0.3}

  # Cheap augmentations
  thinned:
    description: The original, and copies with items dropped and neighbours swapped.
    shares: {original: 1, thinned: 1}
  windows:
    description: The original, and a random run of neighbouring items from each sequence.
    shares: {original: 1, windows: 1}
  repeated:
    description: Each sequence written out several times in a row.
    shares: {repeated: 1}

  # Controls
  duplicated:
    description: The original repeated to the size of dr4sr, which shows what longer training gives.
    shares: {original: 2, duplicates: 1}
  mined:
    description: The original twice and the mined patterns, which shows what the regenerator adds.
    shares: {original: 2, mined: 1}
  random:
    description: The original twice and random subsequences, which shows what blind augmentation gives.
    shares: {original: 2, random: 1}
  fixed-weights:
    description: As dr4sr+, with the personalizer never updated.
    shares: *regenerated
    personalizer: fixed

  # The paper's ablations of DR4SR+
  no-diversity:
    description: As dr4sr, with one output for each sequence.
    shares: *regenerated
    settings: {regenerator.memories: 1}
  patterns-only:
    description: The mined patterns alone, weighted by the personalizer.
    shares: {mined: 1}
    personalizer: bilevel
  end-to-end:
    description: As dr4sr+, with the personalizer trained on the loss that it weights.
    shares: *regenerated
    personalizer: end-to-end
    settings: {personalizer.exempt: []}
