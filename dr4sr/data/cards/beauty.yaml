title: Amazon reviews (2014), Beauty
users: 22363
items: 12101
interactions: 198502
log:
  name: Beauty.txt
  sha256: "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8"
attributes:
  name: Beauty_item2attributes.json
  sha256: "129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4"
