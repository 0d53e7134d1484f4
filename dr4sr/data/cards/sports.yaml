title: Amazon reviews (2014), Sports and Outdoors
users: 35598
items: 18357
interactions: 296337
log:
  name: Sports_and_Outdoors.txt
  sha256: "2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2"
attributes:
  name: Sports_and_Outdoors_item2attributes.json
  sha256: "7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b"
