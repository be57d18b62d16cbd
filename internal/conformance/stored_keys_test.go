package conformance

import (
	"strconv"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// A SQLite column holds any type, and sorts numbers before text and text before blobs. A batch's edge and a cap's must keep theirs.
func TestKeysOfMixedTypes(t *testing.T) {
	each(t, func(w *world) {
		const keys = "CASE i % 4 WHEN 0 THEN i WHEN 1 THEN 'k' || char(0) || i WHEN 2 THEN CAST('k' || i AS blob) ELSE i / 7.0 END"
		for _, definition := range []string{"k NOT NULL PRIMARY KEY)", "k PRIMARY KEY) WITHOUT ROWID", "k blob PRIMARY KEY) WITHOUT ROWID", "k int PRIMARY KEY) WITHOUT ROWID"} {
			w.exec("DROP TABLE IF EXISTS events", "CREATE TABLE events (n int, half int, seen date, "+definition)
			w.fill("events", 100, "i, i % 50, '2024-01-01', "+keys)
			for _, most := range []int{90, 60} {
				newest := w.rows("SELECT n FROM events ORDER BY k DESC")
				retentionRules(w, "tables: events, date_column: seen, max_rows: "+strconv.Itoa(most))
				over := int64(len(newest) - most)
				w.want(result.Due, "verify").wantStep("events", result.ActionDeleteRows, result.StepDue, over)
				w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, over)
				w.wantRows("SELECT n FROM events ORDER BY k DESC", newest[:most]...)
			}
			halves := w.count("(SELECT DISTINCT half FROM events)")
			retentionRules(w, "tables: events, date_column: seen, compact: {key: [half], after: 1 day}")
			w.ok("apply", "--batch-size=7").wantStep("events", result.ActionCompact, result.StepDone, 60-halves)
			retentionRules(w, "tables: events, date_column: seen, keep: 1 day")
			w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, halves)
			w.wantCount("events", 0)
		}
	}, dbtest.SQLite)
}

func TestKeyWithItsOwnCollation(t *testing.T) {
	each(t, func(w *world) {
		for _, key := range []string{"PRIMARY KEY (k COLLATE BINARY)) WITHOUT ROWID", "UNIQUE (k COLLATE BINARY), PRIMARY KEY (n)) WITHOUT ROWID"} {
			w.exec("DROP TABLE IF EXISTS events", "CREATE TABLE events (k text COLLATE NOCASE NOT NULL, n real, g int, seen date, "+key,
				"INSERT INTO events VALUES ('a', 1, 0, '2024-01-01'), ('A', 2, 0, '2090-01-01')")
			retentionRules(w, "tables: events, date_column: seen, compact: {key: [g], after: 1 day}")
			w.ok("apply").wantStep("events", result.ActionCompact, result.StepDone, 1)
			w.wantRows("SELECT k FROM events", "A")
		}
	}, dbtest.SQLite)
}

func TestOneKeyStoredInSeveralWays(t *testing.T) {
	for _, source := range []string{"warehouse", "shop"} {
		for _, typ := range []string{"text", "blob", "/* none */"} {
			t.Run(source+" "+strings.Trim(typ, "/* "), func(t *testing.T) {
				each(t, func(w *world) {
					shop := w.source(w.Server)
					w.exec("CREATE TABLE people (n int, k "+typ+" PRIMARY KEY)",
						"INSERT INTO people VALUES (1, 1), (2, 'a'), (3, CAST('b' AS blob)), (4, 4), (5, 'gone'), (6, CAST('lost' AS blob))")
					for _, d := range []*world{w, shop} {
						d.exec("CREATE TABLE landed (k "+typ+")", "INSERT INTO landed VALUES ('1'), (CAST('a' AS blob)), ('b')")
					}
					w.policy("reconcile: [{tables: people, source: " + source + ", source_table: landed, max_orphans: 100%}]")
					run := w.ok("apply").wantStep("people", result.ActionMoveOrphans, result.StepDone, 3).RunID
					w.wantRows("SELECT n FROM people ORDER BY n", "1", "2", "3")
					for _, key := range []string{"4", "gone", "lost"} {
						w.ok("audit", "find", "--column=k", "--value-file", w.file("value", key)).wantText(`"rows": 1`)
						w.ok("audit", "why", "people", "--key", key).wantText(run)
					}
				}, dbtest.SQLite)
			})
		}
	}
}

// Servers round a float when they print it.
func TestEdgesInAFloatColumn(t *testing.T) {
	each(t, func(w *world) {
		table, step := "(code varchar(9) PRIMARY KEY, seen float(24))", "128"
		if w.is(dbtest.SQLite) {
			table, step = "(code text PRIMARY KEY, seen real) STRICT, WITHOUT ROWID", "0.000001"
		}
		w.exec("CREATE TABLE events "+table, "CREATE INDEX by_seen ON events (seen)")
		w.fill("events", 60, "CAST(i AS char(2)), 1600005120 + i * "+step)
		const rule = "tables: events, date_column: seen, date_format: epoch_seconds, "
		retentionRules(w, rule+"max_rows: 50")
		w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, 10)
		retentionRules(w, rule+"keep: 1 day")
		w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, 50)
	}, dbtest.Postgres, dbtest.MySQL, dbtest.SQLite)
}
