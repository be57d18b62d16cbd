package conformance

import (
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// The server is the test's own, since its global settings change.
func TestReconcileOnAServerWithOddDefaults(t *testing.T) {
	t.Parallel()
	primary, replicaServer := dbtest.NewPair(t, dbtest.MySQL)
	w := newWorld(t, primary.NewDatabase(t))
	replica := newWorld(t, w.On(t, replicaServer))
	shop := w.source(primary)
	for _, d := range []*world{w, shop} {
		d.exec("CREATE TABLE orders (id int, mark varchar(9) COLLATE utf8mb4_bin, at timestamp NULL)")
		d.fill("orders", 100, "i, '😀', '2024-10-27 00:30:00'")
	}
	shop.exec("DELETE FROM orders WHERE id = 99")
	w.policy("reconcile: [{tables: orders, source: shop, key: [id, mark, at], max_orphans: 100%}]")
	w.await("the replica", func() bool { return replica.exists("orders") })
	w.exec("SET GLOBAL sql_select_limit = 5, GLOBAL time_zone = '+09:00', GLOBAL sql_mode = '', GLOBAL sql_safe_updates = 1, GLOBAL init_connect = 'SET NAMES utf8mb3'")
	user, userURL := shop.NewUser(t)
	shop.exec("GRANT SELECT ON orders TO " + user) // init_connect spares administrators

	replica.exec("STOP REPLICA SQL_THREAD")
	args := []string{"reconcile", "orders", "--source", userURL, "--apply"}
	w.want(result.Busy, append(args, "--max-lag=1s", "--replica", replica.URL, "--max-runtime=2s")...)
	w.wantCount("orders", 100)

	w.ok(args...)
	w.wantRows("SELECT id, mark, at FROM {copy orders}", "99|😀|2024-10-27 00:30:00")
	w.exec("SET GLOBAL sql_select_limit = DEFAULT, GLOBAL sql_safe_updates = 0")
}

func TestReconcileSparesARowThatLeftItsScope(t *testing.T) {
	each(t, func(w *world) {
		reconcileShop(w, 100, "id <= 6")
		p := reconcileSlowly(w, "reconcile", "orders", "--where=total > 0", "--apply")
		w.exec("UPDATE orders SET total = 0 WHERE id <= 6")
		left := w.count("orders")
		if o := p.wait(); o.Status != result.OK || left == 94 {
			w.t.Errorf("%d rows were left at the update: %s", left, o)
		}
		w.wantCount("orders", left)
		w.wantCount("{copy orders} WHERE total = 0", 0)
	})
}

func TestReconcileStopsWhenAColumnIsAddedInMidMove(t *testing.T) {
	each(t, func(w *world) {
		reconcileShop(w, 100, "id <= 8")
		p := reconcileSlowly(w, "apply")
		w.exec("ALTER TABLE orders ADD COLUMN note varchar(9) DEFAULT 'precious'")
		left := w.count("orders WHERE id <= 8")
		if o := p.wait().wantText("changed while its rows were being moved"); o.Status != result.Busy {
			w.t.Errorf("want busy: %s", o)
		}
		w.ok("apply")
		w.wantCount("{copy orders} WHERE note = 'precious'", left)
		w.wantCount("{copy orders}", 8)
	})
}

func TestReconcileMistypedColumnsMatchNothing(t *testing.T) {
	each(t, func(w *world) {
		reconcileShop(w, 100, "id = 1")
		w.exec("CREATE TABLE landed AS SELECT id FROM orders WHERE id > 1")
		// The landed copy has no total, and must not borrow the warehouse table's.
		w.want(result.Failed, "reconcile", "orders", "--source=warehouse", "--source-table=landed", "--source-where=total > 9", "--apply").wantText("source_where")
		if !w.is(dbtest.MySQL) { // where double quotes do make a string
			w.want(result.Failed, "reconcile", "orders", `--where="totl" IS NOT NULL`, "--apply").wantText("totl")
		}
		w.wantCount("orders", 100)
	})
}

func TestReconcileAsARestrictedUser(t *testing.T) {
	each(t, func(w *world) {
		reconcileShop(w, 100, "id <= 2")
		user, userURL := w.NewUser(w.t)
		other, otherURL := w.NewUser(w.t)
		guard := result.GuardHiddenDependents
		w.exec("GRANT SELECT, DELETE ON orders TO "+user, "GRANT SELECT ON orders TO "+other)
		if w.is(dbtest.Postgres) {
			guard = result.GuardHiddenRows
			w.exec("GRANT CREATE ON DATABASE "+w.Name+" TO "+user, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "CREATE POLICY most ON orders USING (id <> 2)")
		} else {
			w.exec("GRANT ALL ON " + w.AuditSchema + ".* TO " + user)
		}
		w.want(result.Refused, "apply", "--warehouse", userURL).wantGuard("orders", guard)
		w.ok("apply", "--warehouse", userURL, "--accept", string(guard))
		w.wantCount("{copy orders} WHERE id = 1", 1)

		// Reading the table gives no right to its copy.
		if o := w.run("audit", "rows", "orders", "--warehouse", otherURL); o.code == 0 {
			w.t.Errorf("another user read the copy: %s", o)
		}
	}, dbtest.Postgres, dbtest.MySQL)
}
