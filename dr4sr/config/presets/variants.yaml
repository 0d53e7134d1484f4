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

  # The learned teacher's two forms
  taught:
    description: The original and a thinned copy, with most of each position's weight on a learned teacher's targets.
    shares: {original: 1, thinned-taught: 1, taught: 0.8}
    as_sequences: taught-sequences
    first_dropout: 0.3
  taught-sequences:
    description: The original, thinned copies, and sequences that the teacher wrote from each one's first item.
    shares: {original: 3, thinned: 2, written: 1}
    first_dropout: 0.3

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

  # The usual rivals, each beside the original
  crop:
    description: The original, and a fixed share of each sequence, cut at a random place.
    shares: {original: 1, cropped: 1}
  reorder:
    description: The original, and copies with a run of their items shuffled.
    shares: {original: 1, reordered: 1}
  substitute:
    description: The original, and copies with some items replaced by similar ones.
    shares: {original: 1, substituted: 1}
  insert:
    description: The original, and copies with similar items put before some of theirs.
    shares: {original: 1, inserted: 1}
  reppad:
    description: The original, and each sequence written out several times in a row (RepPad).
    shares: {original: 1, repeated: 1}
  genpas:
    description: The original, and single targets with a random start of their history (GenPAS).
    shares: {original: 1, sampled: 1}
  rsir:
    description: The original, and sequences that the model itself wrote and then checked (RSIR, one round).
    shares: {original: 1, self-generated: 1}

  # Controls
  duplicated:
    control: true
    description: The original repeated to the size of dr4sr, which shows what longer training gives.
    shares: {original: 2, duplicates: 1}
  mined:
    control: true
    description: The original twice and the mined patterns, which shows what the regenerator adds.
    shares: {original: 2, mined: 1}
  random:
    control: true
    description: The original twice and random subsequences, which shows what blind augmentation gives.
    shares: {original: 2, random: 1}
  fixed-weights:
    control: true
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
