CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total NUMERIC NOT NULL);

-- The shop has deleted every 400th order.
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4800)
INSERT INTO orders SELECT i, i * 7 % 500 + 1, (i * 37 % 20000 + 499) / 100.0 FROM n WHERE i % 400 <> 42;
