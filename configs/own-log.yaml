# dr4sr run events.csv --config configs/own-log.yaml
# Put in your log's column names and event types. `dr4sr inspect` shows how they were read.
data:
  user: customer_id
  item: sku
  time: created_at
  event: action
  keep_events: [purchase, add_to_cart]
  k_core: 5
seeds: 3
