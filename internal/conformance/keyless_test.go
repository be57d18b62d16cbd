package conformance

import (
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// MySQL pages such a table with LIMIT, which a copy and its DELETE cannot share.

func TestKeylessOrphansMoveInBatches(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE orders (shop varchar(9), id int, n int)", "CREATE TABLE landed (shop varchar(9), id int)")
		w.fill("orders", 90, "CASE WHEN i % 2 = 0 THEN 'north' ELSE 'south' END, i % 30, i")
		w.exec("INSERT INTO landed SELECT DISTINCT shop, id FROM orders WHERE id < 10", "INSERT INTO orders VALUES ('north', NULL, 0)")
		before := w.rows("SELECT shop, id, n FROM orders ORDER BY n")
		w.policy("reconcile: [{tables: orders, source: warehouse, source_table: landed, key: [shop, id], max_orphans: 100%}]")
		o := w.ok("apply", "--batch-size=7").wantStep("orders", result.ActionMoveOrphans, result.StepDone, 60)
		if s := o.step("orders", result.ActionMoveOrphans); s.Batches < 5 && !w.is(dbtest.Snowflake) {
			w.t.Errorf("60 rows went in %d batches of 7", s.Batches)
		}
		w.wantCount("orders", 31)
		w.wantCount("{copy orders} WHERE id >= 10", 60)
		w.ok("restore", "orders", "--apply", "--batch-size=7")
		w.wantRows("SELECT shop, id, n FROM orders ORDER BY n", before...)
	})
}

func TestKeylessParentsMoveInBatches(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE orders (id int UNIQUE, placed date)", "CREATE TABLE items (id int PRIMARY KEY, order_id int, FOREIGN KEY (order_id) REFERENCES orders (id))")
		w.fill("orders", 40, "i, CASE i % 4 WHEN 0 THEN CAST('2024-01-01' AS date) WHEN 1 THEN '2024-01-02' WHEN 2 THEN '2024-01-03' ELSE '2024-05-31' END")
		w.fill("items", 80, "i, 1 + i % 40")
		w.policy("retention: [{tables: orders, date_column: placed, keep: 30 days, referenced: move}]")
		o := w.ok("apply", night, "--batch-size=7").wantStep("orders", result.ActionDeleteRows, result.StepDone, 30)
		if s := o.step("orders", result.ActionDeleteRows); s.Batches < 3 {
			w.t.Errorf("the rows of three dates went in %d batches", s.Batches)
		}
		w.wantCount("orders", 10)
		w.wantCount("items", 20)
		w.wantCount("{copy items} WHERE order_id % 4 <> 3", 60)
	}, dbtest.Postgres, dbtest.MySQL)
}
