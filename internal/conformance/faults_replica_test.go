package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

func TestFaultsLaggingReplica(t *testing.T) {
	t.Parallel()
	for engine, control := range map[dbtest.Engine]struct{ pause, resume string }{
		dbtest.Postgres: {"SELECT pg_wal_replay_pause()", "SELECT pg_wal_replay_resume()"},
		dbtest.MySQL:    {"STOP REPLICA SQL_THREAD", "START REPLICA SQL_THREAD"},
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			primaryServer, replicaServer := dbtest.NewPair(t, engine)
			primary := newWorld(t, primaryServer.NewDatabase(t))
			replica := newWorld(t, primary.On(t, replicaServer))
			caughtUp := func(rows int64) {
				primary.await("the replica", func() bool { return replica.exists("items") && replica.count("items") == rows })
			}
			primary.exec("CREATE TABLE items (id int PRIMARY KEY, seen date)")
			primary.fill("items", 100, "i, NULL")
			caughtUp(100)

			// The warehouse has a row that the replica has yet to see.
			replica.exec(control.pause)
			if engine == dbtest.Postgres {
				primary.await("the pause", func() bool { return replica.rows("SELECT pg_get_wal_replay_pause_state()")[0] == "paused" })
			}
			primary.exec("INSERT INTO items VALUES (101, NULL)", "UPDATE items SET seen = '2020-01-01' WHERE id <= 10")
			w := newWorld(t, dbtest.First(t, dbtest.SQLite).NewDatabase(t))
			w.exec("CREATE TABLE items (id int PRIMARY KEY)")
			w.fill("items", 102, "i")
			time.Sleep(1500 * time.Millisecond) // lag is made of time
			reconcile := []string{"reconcile", "items", "--warehouse", w.URL, "--source", replica.URL, "--key=id", "--max-lag=1s", "--apply"}
			w.want(result.Refused, reconcile...).wantGuard("items", result.GuardSourceLag)
			w.wantCount("items", 102)

			// As the warehouse's own replica, it holds the deletes back.
			primary.policy("retention: [{tables: items, date_column: seen, keep: 30 days}]")
			apply := []string{"apply", "--max-lag=1s", "--replica", replica.URL}
			primary.want(result.Busy, append(apply, "--max-runtime=3s")...).wantText("max_")
			primary.wantCount("items", 101)

			replica.exec(control.resume)
			caughtUp(101)
			primary.await("a run that finds no lag", func() bool { return w.run(reconcile...).code == 0 })
			w.wantRows("SELECT id FROM {copy items}", "102")
			if o := primary.ok(apply...).wantStep("items", result.ActionDeleteRows, result.StepDone, 10); strings.Contains(o.stderr, "did not slow") {
				t.Errorf("the replica was not watched: %s", o)
			}
			caughtUp(91)
		})
	}
}
