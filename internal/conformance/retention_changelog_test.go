package conformance

import (
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

func TestRetentionCompact(t *testing.T) {
	each(t, func(w *world) {
		for table, key := range map[string]string{"keyed": " PRIMARY KEY", "keyless": ""} {
			w.exec("CREATE TABLE "+table+" (id int"+key+", item varchar(9), seen date, version int)", "INSERT INTO "+table+` VALUES
				(1, 'a', '2024-03-01', 1), (2, 'a', '2024-01-01', 2), (3, 'a', '2024-02-01', 3),
				(4, 'b', '2024-01-01', 1), (5, 'b', '2024-05-28', 2), (6, 'b', '2024-05-30', 3),
				(7, 'c', '2024-01-01', 2), (8, 'c', '2024-01-01', 1),
				(9, NULL, '2024-01-01', 1), (10, NULL, '2024-02-01', 1),
				(11, 'd', '2024-01-01', 1), (12, 'd', NULL, 2), (13, 'D', '2024-02-01', 1)`)
		}
		retentionRules(w, "tables: keyed, date_column: seen, compact: {key: [item], after: 7 days}",
			"tables: keyless, date_column: seen, compact: {key: [item], after: 7 days, order_by: [version]}")
		retentionBoth(w, func(o outcome, status result.StepStatus) {
			o.wantStep("keyed", result.ActionCompact, status, 4).wantStep("keyless", result.ActionCompact, status, 4)
		}, night, "--batch-size=2")
		retentionIDs(w, "keyed", "1 5 6 8 9 10 11 12 13")
		retentionIDs(w, "keyless", "1 5 6 7 9 10 11 12 13")
	})
}

func TestRetentionLatestIsByTimeNotText(t *testing.T) {
	each(t, func(w *world) {
		for _, table := range []string{"iso_compact", "iso_rows", "iso_size"} {
			w.exec("CREATE TABLE "+table+" (id int PRIMARY KEY, item int, seen varchar(40))",
				"INSERT INTO "+table+" VALUES (1, 1, '2024-01-01T20:00:00.7-05:00'), (2, 1, '2024-01-02T08:00:00+09:00'), (3, 1, '2024-01-01T20:00:00.2-05:00'), (4, 1, '2024-01-02')")
		}
		w.exec("CREATE TABLE epochs (id int PRIMARY KEY, seen varchar(20))", "INSERT INTO epochs VALUES (1, '1000000000'), (2, '999999999')")
		retentionRules(w, "tables: iso_*, date_column: seen, date_format: iso8601", "tables: iso_compact, compact: {key: [item], after: 7 days}",
			"tables: iso_rows, max_rows: 1", "tables: iso_size, max_size: 50 B", "tables: epochs, date_column: seen, date_format: epoch_seconds, max_rows: 1")
		w.ok("apply", night)
		for _, table := range []string{"iso_compact", "iso_rows", "iso_size", "epochs"} {
			retentionIDs(w, table, "1")
		}
	})
}

func TestRetentionMaxRows(t *testing.T) {
	each(t, func(w *world) {
		for table, key := range map[string]string{"keyed": " PRIMARY KEY", "keyless": ""} {
			w.exec("CREATE TABLE "+table+" (id int"+key+", seen date)",
				"INSERT INTO "+table+" VALUES (1, '2024-05-30'), (2, '2024-05-10'), (3, '2024-05-20'), (4, '2024-05-20'), (5, NULL), (6, '2024-01-01')")
		}
		retentionRules(w, "tables: '*', date_column: seen, keep: 30 days, max_rows: 2")
		retentionBoth(w, func(o outcome, _ result.StepStatus) {
			var rows int64
			for _, s := range o.Steps {
				if strings.HasSuffix(strings.ToLower(s.Table), "keyed") {
					rows += s.Rows
				}
			}
			if rows != 3 {
				w.t.Errorf("keyed loses %d rows, want 3: %s", rows, o)
			}
		}, night)
		retentionIDs(w, "keyed", "1 4 5")
		if w.is(dbtest.SQLite) {
			retentionIDs(w, "keyless", "1 4 5")
		} else {
			// Nothing tells the two rows of one day apart, so both stay.
			retentionIDs(w, "keyless", "1 3 4 5")
		}
	})
}

func TestRetentionMaxSize(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE events (id int PRIMARY KEY, seen bigint, body varchar(1000))")
		w.fill("events", 100, "i, 1717000000 - i, '"+strings.Repeat("x", 1000)+"'")
		retentionRules(w, "tables: events, date_column: seen, date_format: epoch_seconds, max_size: 20 kB")
		retentionBoth(w, func(o outcome, status result.StepStatus) { o.wantStep("events", result.ActionDeleteRows, status, 81) }, night)
		w.wantRows("SELECT MIN(id), MAX(id) FROM events", "1|19")
	})
}
