title: Amazon reviews (2014), Toys and Games
users: 19412
items: 11924
interactions: 167597
log:
  name: Toys_and_Games.txt
  sha256: "176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f"
attributes:
  name: Toys_and_Games_item2attributes.json
  sha256: "d371acd25101eedac04afc727626464b7acec770c4eda708705d51eb76eb1ad0"
