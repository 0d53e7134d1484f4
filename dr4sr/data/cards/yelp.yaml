title: Yelp Open Dataset
users: 30431
items: 20033
interactions: 316354
log:
  name: Yelp.txt
  sha256: "724b219106b81dd2349027da997334ddb6da9fe2f152ad6e0d97a93170f7caed"
attributes:
  name: Yelp_item2attributes.json
  sha256: "f25acd5e1e680e0b22fd4e3f4fb6be4b2a7461e9222610616e3e1ee6702dd58d"
