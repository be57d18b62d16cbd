CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total NUMERIC NOT NULL);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4800)
INSERT INTO orders SELECT i, i * 7 % 500 + 1, (i * 37 % 20000 + 499) / 100.0 FROM n;

CREATE TABLE page_views (view_id INTEGER PRIMARY KEY, viewed_at TIMESTAMP NOT NULL, path TEXT NOT NULL, ip_address TEXT);

-- Fifty views a day for 120 days, none near a cutoff.
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5999)
INSERT INTO page_views
SELECT i + 1, datetime('now', '-' || (119 - i / 50) || ' days', '-' || (770 - i % 50) || ' minutes'), '/products/' || (i * 13 % 200), '192.0.2.' || (i % 254 + 1) FROM n;

CREATE TABLE stg_orders AS SELECT * FROM orders WHERE order_id > 4500;

CREATE VIEW new_orders AS SELECT * FROM stg_orders;

CREATE TABLE tmp_orders_20260101 AS SELECT * FROM orders WHERE order_id <= 150;
