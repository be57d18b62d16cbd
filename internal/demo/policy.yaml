# The demo's policy. Change it, then run "housekeep plan" to see the effect.
version: 1
warehouse: sqlite:demo-warehouse.db
sources:
  shop: sqlite:demo-shop.db

# Is this scratch table still needed? TRUNCATE it if it is reused, DROP it if it is temporary.
staging:
  - tables: [stg_*, tmp_*]
    idle: T0                # on every run; a real policy might say 7 days

# Is this row, or this value, too old?
retention:
  - tables: page_views
    date_column: viewed_at
    keep: 90 days
    columns:
      ip_address: 7 days

# Does the source still have this row? If not, move it to the audit schema.
reconcile:
  - tables: orders
    source: shop
    key: [order_id]
